"""The API client, against a loopback server that is busy or has an old cluster's certificate."""

import asyncio
import json
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from certs.material import new_authority, new_leaf
from tests.sandbox.processes import free_port
from webhook.cluster.client import ApiError, Cluster

NOW, YEAR = datetime.now(UTC), timedelta(days=365)
AUTHORITY = new_authority(NOW, YEAR)


def without_key_identifier(leaf):
    full = x509.load_pem_x509_certificate(leaf.certificate_pem)
    builder = x509.CertificateBuilder(
        full.issuer, full.subject, full.public_key(), 1, full.not_valid_before_utc, full.not_valid_after_utc,
        [each for each in full.extensions if not isinstance(each.value, x509.AuthorityKeyIdentifier)],
    )  # fmt: skip
    key = serialization.load_pem_private_key(AUTHORITY.key_pem, None)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


@pytest.fixture
def ask(tmp_path, monkeypatch):
    usual = ssl.create_default_context

    def as_since_python_3_13(*arguments, **options):
        context = usual(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_since_python_3_13)

    async def work(replies, trusted, name):
        leaf, port, serving = (
            new_leaf(AUTHORITY, [name], NOW, YEAR),
            free_port(),
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        )
        (tmp_path / "serving").write_bytes(without_key_identifier(leaf) + leaf.key_pem)
        (tmp_path / "ca").write_bytes(trusted.certificate_pem)
        serving.load_cert_chain(tmp_path / "serving")
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "ca"}
        config = {"current-context": "a", "clusters": [{"name": "a", "cluster": cluster}]}
        (tmp_path / "config").write_text(
            json.dumps(config | {"contexts": [{"name": "a", "context": {"cluster": "a"}}]})
        )

        async def answer(request):
            status, headers = replies.pop(0)
            return web.json_response({"message": await request.text()}, status=status, headers=headers)

        runner = web.ServerRunner(web.Server(answer))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=serving).start()
        try:
            async with Cluster(str(tmp_path / "config")) as client:
                return json.loads(await client.request("POST", "/api", "body"))["message"]
        finally:
            await runner.cleanup()

    return lambda replies, trusted=AUTHORITY, name="127.0.0.1": asyncio.run(work(replies, trusted, name))


def test_a_certificate_without_a_key_identifier_is_still_verified(ask):
    assert ask([(200, {})]) == '"body"'
    for wrong in ({"trusted": new_authority(NOW, YEAR)}, {"name": "another"}):
        with pytest.raises(ApiError, match="certificate verify failed"):
            ask([(200, {})], **wrong)


def test_a_busy_server_is_asked_again_when_it_says(ask):
    at_once = {"Retry-After": "0"}
    assert ask([(429, at_once), (503, at_once), (200, {})]) == '"body"'
    for refusals in ([(429, at_once)] * 11, [(503, {})], [(504, at_once)]):
        with pytest.raises(ApiError) as refused:
            ask(replies := [*refusals, (200, {})])
        assert (refused.value.status, replies) == (refusals[0][0], [(200, {})])

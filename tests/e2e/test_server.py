"""The server as a process: bad input, start-up, certificates, and a cluster that misbehaves."""

import base64
import json
import signal
import socket
import ssl
import sys
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from certs.material import new_authority, new_leaf
from tests.e2e.waiting import history
from tests.sandbox.api import Refused, reference, run
from tests.sandbox.driftstamp import COMMAND, PORT, REGISTRATIONS, SECRET
from tests.sandbox.kubernetes import ALICE
from tests.sandbox.objects import changes, config_map
from tests.sandbox.processes import free_port, wait
from tests.sandbox.tools import ROOT

EXTRA = {"data": {"extra": "1"}}
MIB = 1024 * 1024
# The error's text holds a value of the object.
WITH_A_BUG = """
from webhook.admission import assess
from webhook.cli.main import main
assess.after_edit = lambda write: int(write.obj.new.content.root["data"]["colour"])
main()
"""


def review_of(old, new, **request):
    base = {"uid": "7", "operation": "UPDATE", "userInfo": {"username": ALICE}, "dryRun": True}
    return {"request": base | {"oldObject": old, "object": new} | request}


def served_certificate(host, port, bundle):
    context = ssl.create_default_context(cadata=bundle.decode())
    with (
        socket.create_connection((host, port), 5) as plain,
        context.wrap_socket(plain, server_hostname="localhost") as tls,
    ):
        return tls.getpeercert()


@pytest.mark.parametrize("path", ["/mutate", "/validate"])
def test_bad_reviews_get_a_clear_error(box, new_app, path):
    replica = box.driftstamp.replica
    live = new_app().deploy(config_map("settings"))["settings"]
    broken_owner = live["metadata"] | {"managedFields": [{"manager": "a", "fieldsV1": {"f:data": 7}}]}
    for body, status, cause in [
        (b"", 400, "empty"),
        (b'{"request": {', 400, "truncated"),
        (b"\xff\xfe", 400, "malformed"),
        (b"[]", 400, "Expected `object`"),
        (json.dumps(review_of(live, live, userInfo="me")), 400, "userInfo"),
        (json.dumps(review_of(live, None)), 400, "request.object is missing"),
        (json.dumps(review_of(live, live | {"metadata": {"labels": []}})), 400, "labels"),
        (b'{"request": {"object": {"a": ' + b"[" * (4 * MIB), 400, "nested too deeply"),
        (json.dumps(review_of(live, live | {"metadata": broken_owner} | EXTRA)), 400, "fieldsV1"),
        (b" " * (8 * MIB + 1), 413, "8 MiB"),
        ((b" " * MIB for _ in range(9)), 413, "8 MiB"),
    ]:
        response = replica.request("POST", path, data=body)
        assert (response.status_code, cause in response.text) == (status, True), response.text
    assert replica.request("GET", path).status_code == 405

    padded = live | {"data": {"colour": "blue", "pad": "x" * (4 * MIB - 4096)}}
    answer = replica.request(
        "POST", path, json=review_of(padded, padded | {"data": padded["data"] | {"colour": "red"}})
    ).json()
    assert (answer["response"]["uid"], answer["response"]["allowed"]) == ("7", True)
    assert ("patch" in answer["response"]) == (path == "/mutate")


def test_an_internal_error_allows_when_recording_and_denies_when_strict(box, new_app):
    live = new_app().deploy(config_map("settings"))["settings"]
    command = (sys.executable, "-c", WITH_A_BUG)
    replica = box.driftstamp.spawn("failing", "127.0.0.1", free_port(), command=command).wait_until_ready()
    review = review_of(live, live | {"data": {"colour": "s3cret"}})
    recorded = replica.request("POST", "/mutate", json=review).json()["response"]
    guarded = replica.request("POST", "/validate/strict", json=review).json()["response"]
    replica.stop()
    assert (recorded["allowed"], "patch" in recorded) == (True, False)
    assert "not recorded" in recorded["warnings"][0]
    assert (guarded["allowed"], guarded["status"]["code"]) == (False, 403)
    assert any(line["event"] == "internal error" for line in replica.log())
    assert "s3cret" not in json.dumps(replica.log())


def test_a_replica_without_caches_is_alive_unready_and_strict(box, new_app, admin):
    live = new_app().deploy(config_map("settings"))["settings"]
    powerless = box.kubernetes.service_account("default", "powerless", "system:discovery")
    replica = box.driftstamp.spawn("powerless", "127.0.0.1", free_port(), kubeconfig=powerless.kubeconfig)
    wait("the port", lambda: "listening" in (box.home / "powerless.log").read_text())
    assert replica.request("GET", "/healthz").ok
    assert "namespaces" in replica.request("GET", "/readyz").text
    for path, allowed in (("/mutate", True), ("/validate", False), ("/validate/strict", False)):
        assert (
            replica.request("POST", path, json=review_of(live, live | EXTRA)).json()["response"]["allowed"] == allowed
        )
    replica.stop()


def test_wrong_settings_stop_start_up(tmp_path):
    (tmp_path / "settings.yaml").write_text("history:\n  maxAeg: 3d\n")
    done = run([COMMAND, "serve", "--config", tmp_path / "settings.yaml"], check=False)
    assert (done.returncode, "maxAeg" in done.stderr, done.stderr.count("\n")) == (2, True, 1)


def test_serve_works_from_a_wheel_outside_the_checkout(box, tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    run([*pip, "--target", tmp_path, ROOT])
    # The target comes before the checkout on the path, and the dependencies come from this environment.
    code = f"""import sys
sys.path.insert(0, {str(tmp_path)!r})
from webhook.cli import main
assert main.__file__.startswith(sys.path[0])
main.main()"""
    assert (
        box.driftstamp.spawn("wheel", "127.0.0.1", free_port(), (sys.executable, "-c", code)).wait_until_ready().stop()
        == 0
    )
    assert (tmp_path / "bin/kubectl-driftstamp").exists()
    assert (tmp_path / "webhook/cli/commands/report.html").exists()
    assert not (tmp_path / "tests").exists()


def test_replicas_that_start_together_agree_on_one_certificate(box, admin, reinstall):
    box.driftstamp.stop()
    admin.delete(SECRET)
    ports = [free_port() for _ in range(3)]
    replicas = [box.driftstamp.spawn(f"twin{port}", "127.0.0.1", port) for port in ports]
    for replica in replicas:
        replica.wait_until_ready()
    assert len({served_certificate("127.0.0.1", port, box.driftstamp.bundle())["serialNumber"] for port in ports}) == 1
    for replica in replicas:
        replica.stop()


def test_a_lost_secret_and_an_overwritten_bundle_heal(box, admin):
    before = admin.get(SECRET)["data"]
    admin.delete(SECRET)
    wait("the Secret", lambda: (admin.find(SECRET) or {}).get("data") == before, 10)
    admin.patch(SECRET, {"data": {"tls.key": base64.b64encode(b"garbage").decode()}})
    wait("the Secret", lambda: admin.get(SECRET)["data"] == before, 10)
    for registration in REGISTRATIONS:
        admin.patch(registration, [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}])
        wait(
            "the bundle",
            lambda r=registration: admin.get(r)["webhooks"][0]["clientConfig"].get("caBundle") == before["ca.crt"],
            10,
        )
    box.driftstamp.wait_until_called()


def test_rotation_fails_no_handshake(box, admin, alice, new_app, reinstall):
    app = new_app().deploy(config_map("settings"))
    reinstall(tls={"caLifetime": "9s", "leafLifetime": "4s", "overlap": "1s"})
    seen, deadline = set(), time.monotonic() + 40
    while len({issuer for issuer, _ in seen}) < 3 or len(seen) < 5:
        assert time.monotonic() < deadline
        trusted = base64.b64decode(admin.get(REGISTRATIONS[0])["webhooks"][0]["clientConfig"]["caBundle"])
        certificate = served_certificate(box.driftstamp.address, PORT, trusted)
        seen.add((certificate["issuer"], certificate["serialNumber"]))
        assert changes(alice.patch(app.git["settings"], EXTRA, dryRun="All"))
        time.sleep(0.02)
    box.driftstamp.stop()
    admin.delete(SECRET)


def test_mounted_certificates_reload(box, reinstall, tmp_path):
    now, day = datetime.now(UTC), timedelta(days=1)
    authority = new_authority(now, day)
    (tmp_path / "ca.crt").write_bytes(authority.certificate_pem)

    def mount():
        leaf = new_leaf(authority, ["driftstamp.driftstamp.svc", "localhost"], now, day)
        (tmp_path / "tls.key").write_bytes(leaf.key_pem)
        (tmp_path / "tls.crt").write_bytes(leaf.certificate_pem)
        return leaf.certificate.serial_number

    mount()
    reinstall(tls={"directory": str(tmp_path)})
    serial = mount()
    address = (box.driftstamp.address, PORT, authority.certificate_pem)
    wait("the new certificate", lambda: int(served_certificate(*address)["serialNumber"], 16) == serial, 10)


def test_the_api_servers_client_certificate_can_be_required(box, new_app, alice, reinstall):
    app = new_app(mode="block").deploy(config_map("settings"))
    replica = reinstall(tls={"clientCaFile": str(box.kubernetes.ca_file), "clientNames": ["kube-apiserver"]})
    assert (
        replica.request("POST", "/mutate", json=review_of(app["settings"], app["settings"] | EXTRA)).status_code == 403
    )
    for data in ({"a": "1"}, {"a": "2"}, {"b": "1"}):
        with pytest.raises(Refused, match="refuses manual edits"):
            alice.patch(app.git["settings"], {"data": data})
    assert [entry["outcome"] for entry in history(box, app.namespace, 3, action="Denial")] == ["Confirmed"] * 3


def test_shutdown_answers_until_the_delay_is_over(box, new_app, alice, reinstall):
    app = new_app().deploy(config_map("settings"))
    replica = reinstall(shutdownDelay="2s")
    replica.process.send_signal(signal.SIGTERM)
    wait("unreadiness", lambda: not replica.is_ready(), 1)
    assert changes(alice.patch(app.git["settings"], EXTRA))
    assert replica.process.wait(10) == 0
    assert len(box.driftstamp.history(app.namespace)) == 1


def test_a_flood_of_large_reviews_is_bounded(box):
    replica = box.driftstamp.replica
    large = reference("v1", "ConfigMap", "large", "default") | {"data": {"pad": "x" * 3 * MIB}}
    body, statuses = json.dumps(review_of(large, large)).encode(), []
    before = replica.metric("process_resident_memory_bytes")

    def post():
        statuses.append(
            type(replica)(replica.process, replica.url, None).request("POST", "/mutate", 60, data=body).status_code
        )

    flood = [threading.Thread(target=post) for _ in range(60)]
    for thread in flood:
        thread.start()
    peak = before
    while any(thread.is_alive() for thread in flood):
        assert replica.request("GET", "/healthz", timeout=5).ok
        peak = max(peak, replica.metric("process_resident_memory_bytes"))
    assert statuses == [200] * 60
    assert peak - before < len(body) * 60 / 2


def test_the_server_has_no_more_rights_than_it_needs(box, new_app, admin):
    server = box.driftstamp.account
    app = new_app().deploy(config_map("settings"))
    workload = admin.get(reference("apps/v1", "StatefulSet", "argocd-application-controller", "argocd"))
    for write in (
        lambda: server.get(reference("v1", "Secret", "argocd-secret", "argocd")),
        lambda: server.list("v1", "Secret"),
        lambda: server.list("v1", "Secret", "driftstamp"),
        lambda: server.patch(app.git["settings"], EXTRA),
        lambda: server.patch(workload, {"spec": {"replicas": 1}}),
        lambda: server.patch(REGISTRATIONS[0] | {"metadata": {"name": "another"}}, {}),
    ):
        with pytest.raises(Refused) as refused:
            write()
        assert refused.value.status == 403

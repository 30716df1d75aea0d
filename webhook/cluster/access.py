"""Finding a cluster and its credentials as kubectl does, and then as a Pod does."""

import asyncio
import base64
import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import quote

from kubernetes_asyncio import config
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config.kube_config import KubeConfigLoader
from msgspec import Struct, field

from webhook.cluster.kubeconfig import Selection, existing, read_as, select
from webhook.cluster.plugin import run_plugin
from webhook.fields.document import Json
from webhook.model.errors import InputError

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_STATIC_CREDENTIALS = ("token", "tokenFile", "username", "client-certificate", "client-certificate-data")


class _Provider(Struct):
    config: dict[str, str | None] = {}


class _Impersonation(Struct, rename="kebab"):
    user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Access(NamedTuple):
    # The address, the token and the files for TLS.
    configuration: Configuration
    namespace: str
    impersonation: list[tuple[str, str]]


@asynccontextmanager
async def load_access(kubeconfig: str | None, context: str | None) -> AsyncIterator[Access]:
    """Load the address and credentials. Inline keys are on disk only inside the block, so read them there."""
    named = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    files = existing(named)
    if not files and (kubeconfig or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise InputError(f"there is no kubeconfig at {named}")
    configuration = Configuration()
    # Python 3.13 came to demand extensions that older clusters' certificates lack. All else is still verified.
    configuration.disable_strict_ssl_verification = True
    try:
        if not files:
            config.load_incluster_config(configuration)
            yield Access(configuration, (await asyncio.to_thread(_POD_NAMESPACE.read_text)).strip(), [])
            return
        selection = select(files, context)
        user = await _credentials(selection)
        with TemporaryDirectory() as folder:
            await _loader(_as_files(selection.cluster, folder), _as_files(user, folder)).load_and_set(configuration)
            yield Access(configuration, selection.namespace, _impersonation(selection.user))
    except (InputError, config.ConfigException, OSError, ValueError, TypeError, AssertionError) as error:
        cause = "a certificate or key in it can't be read" if isinstance(error, ssl.SSLError) else error
        raise InputError(f"can't use {named if files else 'the service account'}: {cause}") from None


def _as_files(fields: Json, folder: str) -> Json:
    """Write inline certificates and keys to files. The library's own files would outlive a signal."""
    result = {name: value for name, value in fields.items() if not name.endswith("-data")}
    for name in ("certificate-authority", "client-certificate", "client-key"):
        if data := fields.get(f"{name}-data"):
            Path(folder, name).write_bytes(base64.b64decode(data))
            result[name] = str(Path(folder, name))
    return result


def _loader(cluster: Json, user: Json) -> KubeConfigLoader:
    return KubeConfigLoader(
        {
            "clusters": [{"name": "chosen", "cluster": cluster}],
            "users": [{"name": "chosen", "user": user}],
            "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
        },
        "chosen",
    )


async def _credentials(selection: Selection) -> Json:
    """Return the user with only the way of signing in that kubectl would choose."""
    user = selection.user.copy()
    if "tokenFile" in user:
        user.pop("token", None)
    if provider := user.pop("auth-provider", None):
        # A refresh may use up the refresh token, and with it kubectl's login.
        user["token"] = read_as(provider, _Provider, "the user's auth-provider").config.get("id-token")
        if not user["token"]:
            raise InputError("its auth-provider has no id-token; sign in with kubectl first")
    if user.pop("exec", None) and user.keys().isdisjoint(_STATIC_CREDENTIALS):
        return await run_plugin(selection)
    return user


def _impersonation(user: Json) -> list[tuple[str, str]]:
    wanted = read_as(user, _Impersonation, "the user")
    headers = [("User", wanted.user), ("Uid", wanted.as_uid), *(("Group", group) for group in wanted.as_groups)]
    headers += [(f"Extra-{quote(key, '')}", value) for key, values in wanted.as_user_extra.items() for value in values]
    return [("Impersonate-" + name, value) for name, value in headers if value]

"""Finding a cluster and its credentials as kubectl does, and then as a Pod does."""

import asyncio
import os
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import aiohttp
from msgspec import Struct, field

from webhook.cluster.kubeconfig import Selection, existing, read_as, select
from webhook.cluster.plugin import run_plugin
from webhook.fields.document import Json
from webhook.model.errors import InputError

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_STATIC_CREDENTIALS = ("token", "tokenFile", "username", "client-certificate", "client-certificate-data")


@contextmanager
def _hollow(*packages: str) -> Iterator[None]:
    """Inside, a module of one of these packages can be imported without running the package's `__init__`."""
    missing = [package for package in packages if package not in sys.modules]
    for package in missing:
        if spec := find_spec(package):
            sys.modules[package] = module_from_spec(spec)
    yield
    for package in missing:
        sys.modules.pop(package, None)


# The whole client has a generated class for each API type, and none is used. It would double the time to start.
with _hollow("kubernetes_asyncio", "kubernetes_asyncio.client", "urllib3"):
    from kubernetes_asyncio.client.configuration import Configuration
    from kubernetes_asyncio.client.rest import RESTClientObject

    vars(sys.modules["kubernetes_asyncio.client"]).update(Configuration=Configuration, ApiClient=None)
    from kubernetes_asyncio import config
    from kubernetes_asyncio.config import kube_config


class _Provider(Struct):
    config: dict[str, str | None] = {}


class _Impersonation(Struct, rename="kebab"):
    user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Access(NamedTuple):
    # The library's, with the address and the token.
    configuration: Any
    pool: aiohttp.ClientSession
    namespace: str
    impersonation: list[tuple[str, str]]


async def open_access(kubeconfig: str | None, context: str | None) -> Access:
    """The caller closes the pool."""
    named = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    files = existing(named)
    if not files and (kubeconfig or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise InputError(f"there is no kubeconfig at {named}")
    configuration = Configuration()
    try:
        if files:
            selection = select(files, context)
            await _loader(selection.cluster, await _credentials(selection)).load_and_set(configuration)
            namespace, impersonation = selection.namespace, _impersonation(selection.user)
        else:
            config.load_incluster_config(configuration)
            namespace, impersonation = (await asyncio.to_thread(_POD_NAMESPACE.read_text)).strip(), []
        return Access(configuration, RESTClientObject(configuration).pool_manager, namespace, impersonation)
    except (InputError, config.ConfigException, OSError, ValueError, TypeError, AssertionError) as error:
        cause = "a certificate or key in it can't be read" if isinstance(error, ssl.SSLError) else error
        raise InputError(f"can't use {named if files else 'the service account'}: {cause}") from None
    finally:
        # The library writes inline keys to files, which a signal would leave behind.
        kube_config._cleanup_temp_files()


def _loader(cluster: Json, user: Json) -> Any:
    return kube_config.KubeConfigLoader(
        {
            "clusters": [{"name": "chosen", "cluster": cluster}],
            "users": [{"name": "chosen", "user": user}],
            "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
        },
        "chosen",
    )


async def _credentials(selection: Selection) -> Json:
    """In kubectl's order of precedence."""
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

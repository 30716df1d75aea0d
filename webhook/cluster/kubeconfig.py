"""Finding a cluster and its credentials as kubectl does, and then as a Pod does."""

import asyncio
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

import yaml

from webhook.model.errors import InputError

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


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


async def load_access(kubeconfig: str | None, context: str | None) -> tuple[Any, str]:
    """The address and credentials, and the namespace that they default to."""
    access = Configuration()
    file = kubeconfig or os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and not kubeconfig
    has_file = any(map(os.path.isfile, file.split(os.pathsep)))
    if not (has_file or in_pod):
        raise InputError(f"there is no kubeconfig at {file}")
    try:
        if has_file:
            loader = await config.load_kube_config(file, context, access, persist_config=False)
            return access, (loader.current_context or {})["context"].get("namespace") or "default"
        config.load_incluster_config(access)
        return access, (await asyncio.to_thread(_POD_NAMESPACE.read_text)).strip()
    except (config.ConfigException, yaml.YAMLError, OSError, ValueError, TypeError, AttributeError) as error:
        # A YAML error quotes the line, which may hold a token.
        cause = "it is not YAML" if isinstance(error, yaml.YAMLError) else str(error)
        raise InputError(f"can't use {file if has_file else 'the service account'}: {cause}") from None


def connection_pool(access: Any) -> Any:
    """An aiohttp session with the cluster's CA and the client's certificate."""
    return RESTClientObject(access).pool_manager

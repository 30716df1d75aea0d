"""Kubeconfigs to load. Nothing is connected to."""

import asyncio
import json
import os

from kubernetes_asyncio.client.rest import RESTClientObject

from webhook.cluster.access import load_access


def config(name, user=None, **fields):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid"}}],
        "users": [{"name": name, "user": user or {"token": name}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}}],
    } | fields


def load_files(folder, monkeypatch, *contents):
    """The access that some files in KUBECONFIG amount to."""
    files = [folder / f"config{number}" for number in range(len(contents))]
    for file, content in zip(files, contents, strict=True):
        file.write_text(content if isinstance(content, str) else json.dumps(content))
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))

    async def opened():
        async with load_access(None, None) as access, RESTClientObject(access.configuration).pool_manager:
            return access

    return asyncio.run(opened())


def token(access):
    return access.configuration.api_key["BearerToken"].strip().removeprefix("Bearer ")

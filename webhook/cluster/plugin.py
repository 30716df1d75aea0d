"""Running a kubeconfig's credential plugin. The client library would hide its prompts."""

import asyncio
import base64
import os
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from webhook.cluster.kubeconfig import Selection, read_as
from webhook.fields.document import Json
from webhook.model.errors import InputError

_CONFIG_EXTENSION = "client.authentication.k8s.io/exec"


class _Variable(Struct):
    name: str
    value: str | None = None


class _Plugin(Struct, rename="camel"):
    api_version: str
    command: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    install_hint: str | None = None
    provide_cluster_info: bool | None = None
    interactive_mode: str | None = None


class _Status(Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""


class _Credential(Struct):
    status: _Status


async def run_plugin(selection: Selection) -> Json:
    """Run the user's plugin, and return what it answers as the fields of a kubeconfig's user."""
    plugin = read_as(selection.user["exec"], _Plugin, "the user's exec")
    is_interactive = plugin.interactive_mode != "Never" and sys.stdin.isatty()
    spec: Json = {"interactive": is_interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(selection.cluster)
    question = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    variables = {variable.name: variable.value or "" for variable in plugin.env or ()}
    try:
        process = await asyncio.create_subprocess_exec(
            selection.user_folder / plugin.command if os.sep in plugin.command else plugin.command,
            *(plugin.args or ()),
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": question.decode()},
            stdin=None if is_interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        hint = f". {' '.join(plugin.install_hint.split())}" if plugin.install_hint else ""
        raise InputError(f"can't run the credential plugin {plugin.command}: {error.strerror}{hint}") from None
    answer, _ = await process.communicate()
    if process.returncode:
        raise InputError(f"the credential plugin {plugin.command} exited with {process.returncode}")
    try:
        status = msgspec.json.decode(answer, type=_Credential).status
    except msgspec.DecodeError:
        raise InputError(f"the credential plugin {plugin.command} printed no ExecCredential") from None
    return {
        "token": status.token,
        "client-certificate-data": base64.b64encode(status.client_certificate_data.encode()),
        "client-key-data": base64.b64encode(status.client_key_data.encode()),
    }


def _cluster_info(cluster: Json) -> Json:
    info = cluster.copy()
    if file := info.pop("certificate-authority", None):
        info["certificate-authority-data"] = Path(file).read_bytes()
    for extension in info.pop("extensions", ()):
        if extension.get("name") == _CONFIG_EXTENSION:
            info["config"] = extension.get("extension")
    return info

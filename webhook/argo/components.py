"""The workloads that make up an installation of Argo CD, however it was installed."""

from typing import Literal, NamedTuple

import msgspec
from msgspec import Raw

from webhook.argo.config import parse_version

Part = Literal["application-controller", "server", "agent"]

# The manifests, the Helm charts and the operator all set this label. They differ in the names.
SELECTOR = {"labelSelector": "app.kubernetes.io/part-of in (argocd, argocd-agent)"}
_PARTS: tuple[Part, ...] = ("application-controller", "server", "agent")


class Component(NamedTuple):
    # None for a part that writes to no user's object, such as the repository server.
    part: Part | None
    namespace: str
    name: str
    account: str
    version: tuple[int, int] | None


def parse_component(raw: bytes | Raw) -> Component:
    workload = msgspec.json.decode(raw)
    meta, pod = workload["metadata"], workload["spec"]["template"]["spec"]
    labels = meta.get("labels", {})
    part = next((part for part in _PARTS if part == labels.get("app.kubernetes.io/component")), None)
    # The operator names its image by a digest alone.
    told = pod["containers"][0].get("image", ""), labels.get("app.kubernetes.io/version", "")
    version = next(filter(None, map(parse_version, told)), None)
    return Component(part, meta["namespace"], meta["name"], pod.get("serviceAccountName", "default"), version)

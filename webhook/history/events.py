"""Kubernetes Events: ours on an edited object, and Argo CD's, which name the person behind its UI."""

import time

import orjson
from msgspec.structs import replace

from webhook.argo.application import Application
from webhook.cluster.client import Cluster, api_path
from webhook.history import notices
from webhook.model.entry import Entry
from webhook.model.text import clip
from webhook.model.times import timestamp

# Argo CD writes its Event once the API server has answered. The first figure allows for clock skew.
_EARLIEST, _LATEST = -2.0, 15.0


def as_notice(entry: Entry) -> Entry:
    """Return the entry that started a keep as the notice, given now, that it is about to end."""
    return replace(entry, action="KeepEnding", time=timestamp(time.time()), blockable=True)


async def announce(cluster: Cluster, entry: Entry, name: str) -> None:
    target = entry.target
    event = {
        "metadata": {"name": name},
        "involvedObject": {
            "apiVersion": target.api_version,
            "kind": target.kind,
            "namespace": target.namespace,
            "name": target.name,
            "uid": target.uid,
        },
        "type": "Warning" if entry.blockable else "Normal",
        "reason": f"Manual{entry.action}" + ("Unconfirmed" if entry.is_doubtful else ""),
        "message": clip(notices.sentence(entry), 1000),
        "source": {"component": "driftstamp"},
        "firstTimestamp": entry.time,
        "lastTimestamp": entry.time,
        "count": 1,
    }
    await cluster.request("POST", api_path("v1", "events", target.namespace or "default"), event)


async def person_behind(hub: Cluster, app: Application, entry: Entry, seen: float) -> str | None:
    """Return the user of the Event about this object that follows the review most closely."""
    target = entry.target
    endings = (f"/{target.kind} '{target.name}'", f"/{target.kind}/{target.name}")
    selector = f"involvedObject.kind=Application,involvedObject.name={app.name},source=argocd-server"
    candidates = []
    async for raw in hub.items(api_path("v1", "events", app.namespace), {"fieldSelector": selector}):
        event = orjson.loads(memoryview(raw))
        user = event["metadata"].get("annotations", {}).get("user")
        if user and event.get("message", "").endswith(endings):
            # The name ends in the time in nanoseconds; the timestamps have only seconds.
            delay = int(event["metadata"]["name"].rpartition(".")[2], 16) / 1e9 - seen
            if _EARLIEST <= delay <= _LATEST:
                candidates.append((delay < 0, abs(delay), user))
    return str(min(candidates)[2]) if candidates else None

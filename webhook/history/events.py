"""Kubernetes Events: ours on an edited object, and Argo CD's, which name the person behind its UI."""

import re
import time
from typing import NamedTuple

import orjson
from msgspec.structs import replace

from webhook.argo.application import Application
from webhook.cluster.client import Cluster, api_path
from webhook.history import notices
from webhook.model import kinds
from webhook.model.entry import Entry
from webhook.model.text import clip
from webhook.model.times import timestamp

# Argo CD writes its Event once the API server has answered. The first figure allows for clock skew.
_EARLIEST, _LATEST = -2.0, 15.0
# An Application's Events also tell of writes to the objects that it deploys.
_ABOUT_A_RESOURCE = re.compile(r" resource \S*/")
# A project's Events have the user only in their text.
_ABOUT_A_PROJECT = re.compile(r"(.+) (?:created|updated|deleted) (?:project|token)")


class _Told(NamedTuple):
    time: float
    user: str
    message: str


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


async def person_behind(
    cluster: Cluster, hub: Cluster, app: Application | None, entry: Entry, seen: float
) -> str | None:
    """Return the user of the Event about this object that follows the review most closely.

    The name is empty if there can be no such Event, and None if there is none yet.
    """
    target, told = entry.target, []
    is_argo_kind = kinds.is_argo_kind(target.group, target.kind)
    if is_argo_kind:
        own = await _told_of(cluster, target.kind, target.namespace, target.name)
        told += [each for each in own if not _ABOUT_A_RESOURCE.search(each.message)]
    if app:
        endings = (f"/{target.kind} '{target.name}'", f"/{target.kind}/{target.name}")
        of_app = await _told_of(hub, "Application", app.namespace, app.name)
        told += [each for each in of_app if each.message.endswith(endings)]
    near = [each for each in told if _EARLIEST <= each.time - seen <= _LATEST]
    if near:
        return min(near, key=lambda each: (each.time < seen, abs(each.time - seen))).user
    return None if app or is_argo_kind else ""


async def _told_of(cluster: Cluster, kind: str, namespace: str, name: str) -> list[_Told]:
    """Return what Argo CD's API has told of people's doings to one of its objects."""
    selector = f"involvedObject.kind={kind},involvedObject.name={name},source=argocd-server"
    found = []
    async for raw in cluster.items(api_path("v1", "events", namespace), {"fieldSelector": selector}):
        event = orjson.loads(memoryview(raw))
        message = event.get("message", "")
        named = _ABOUT_A_PROJECT.fullmatch(message)
        if user := event["metadata"].get("annotations", {}).get("user") or (named and named[1]):
            # The name ends in the time in nanoseconds; the timestamps have only seconds.
            moment = int(event["metadata"]["name"].rpartition(".")[2], 16) / 1e9
            found.append(_Told(moment, user, message.removeprefix(user)))
    return found

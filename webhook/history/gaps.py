"""HistoryGap objects, which say up to when entries have been dropped, so that a query can tell that it lacks some."""

import math
import time
from collections.abc import Callable

import msgspec
from msgspec import Struct

from webhook.cluster.client import MERGE_PATCH, Cluster, api_path
from webhook.cluster.mirror import Mirror
from webhook.fields.document import Json
from webhook.history.manual_edits import COPY, Header, Shelf, label_value
from webhook.model import names
from webhook.model.times import timestamp

# A gap with this name is about every entry on its shelf. No namespace has a dot in its name.
EVERYWHERE = "all.entries"
_CLUSTER_SCOPED = "cluster.scoped"
# Past this many, a further namespace's loss is noted for all.
_MOST_NAMESPACES = 1000
GAP_BYTES = 1000
_HOUR = 3600


class _Spec(Struct):
    until: str
    # The same for edits alone, which must not be recovered from a record once they are dropped.
    editsUntil: str = ""


class Gap(Header):
    spec: _Spec


def path(namespace: str = "", name: str = "") -> str:
    return api_path(names.API_VERSION, "historygaps", namespace, name)


def name_for(namespace: str) -> str:
    return label_value(namespace).lower().replace("_", "-") or _CLUSTER_SCOPED


class Gaps:
    def __init__(self, cluster: Cluster, owners: Callable[[Shelf], list[Json]]) -> None:
        self._cluster, self._owners = cluster, owners
        self.mirror = Mirror("historygaps", cluster, path(), lambda raw, _: msgspec.json.decode(raw, type=Gap))

    def covers(self, shelf: Shelf, moment: float) -> bool:
        """Tell whether the gap for all of a shelf's entries reaches this time."""
        gap = self.mirror.items.get(f"{shelf.namespace}/{EVERYWHERE}")
        return gap is not None and gap.spec.until >= timestamp(moment)

    def covers_edit(self, shelf: Shelf, namespace: str, moment: float) -> bool:
        """Tell whether an edit of this namespace and time may have been dropped."""
        found = (self.mirror.items.get(f"{shelf.namespace}/{name}") for name in (name_for(namespace), EVERYWHERE))
        return any(gap and gap.spec.editsUntil >= timestamp(moment) for gap in found)

    async def widen(self, shelf: Shelf, namespace: str | None, moment: float, *, is_edit: bool = False) -> None:
        """See that a gap covers an entry that is about to be dropped. None stands for every namespace."""
        name = EVERYWHERE if namespace is None or shelf.kind == COPY else name_for(namespace)
        if len(self.mirror.items) >= _MOST_NAMESPACES and f"{shelf.namespace}/{name}" not in self.mirror.items:
            name = EVERYWHERE
        key = f"{shelf.namespace}/{name}"
        known = self.mirror.items.get(key)
        if known and min(known.spec.until, known.spec.editsUntil if is_edit else known.spec.until) >= timestamp(moment):
            return
        # Rounding up spares a write for each entry.
        until = timestamp(max(moment, min(math.ceil(moment / _HOUR) * _HOUR, time.time())))
        spec = {"until": max(until, known.spec.until if known else "")} | ({"editsUntil": until} if is_edit else {})
        if known:
            patch = {"metadata": {"resourceVersion": known.metadata.resourceVersion}, "spec": spec}
            stored = await self._cluster.request("PATCH", path(shelf.namespace, name), patch, content_type=MERGE_PATCH)
        else:
            metadata = {"name": name, "ownerReferences": self._owners(shelf)}
            gap = {"apiVersion": names.API_VERSION, "kind": "HistoryGap", "metadata": metadata, "spec": spec}
            stored = await self._cluster.request("POST", path(shelf.namespace), gap)
        self.mirror.items[key] = msgspec.json.decode(stored, type=Gap)

    async def tidy(self, namespace: str) -> None:
        """Delete the gaps in the install namespace that the one for all entries has overtaken."""
        overall = self.mirror.items.get(f"{namespace}/{EVERYWHERE}")
        for gap in list(self.mirror.items.values()):
            is_other = gap is not overall and gap.metadata.namespace == namespace
            if overall and is_other and gap.spec.until < overall.spec.editsUntil:
                await self._cluster.delete(path(namespace, gap.metadata.name))

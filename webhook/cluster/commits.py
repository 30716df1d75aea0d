"""Whether a write that was admitted was also committed.

A write commits only on top of the version that admission saw, so the very next version tells. The API server can
list as of any recent revision, which finds that version even after self-heal has replaced it.
"""

from collections.abc import AsyncIterator
from typing import NamedTuple

import msgspec

from webhook.cluster.client import ApiError, Cluster, Page, api_path
from webhook.fields.document import same
from webhook.model import names
from webhook.model.entry import Entry, Target
from webhook.model.record import Change
from webhook.model.resource import Resource

_MOST_STEPS = 100


class UnknowableError(Exception):
    """The cluster won't tell what became of the write."""


class Succession(NamedTuple):
    # None for a creation.
    before: Resource | None
    # None for a deletion.
    after: Resource | None


class _Past:
    def __init__(self, cluster: Cluster, target: Target) -> None:
        self._cluster, self._target = cluster, target
        self._path = api_path(target.api_version, target.resource, target.namespace)

    async def at(self, revision: int | None) -> tuple[Resource | None, int]:
        """The object as of a revision or now, and that revision."""
        target = self._target
        name = target.name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
        params = {"fieldSelector": f"metadata.name={name}"}
        if revision is not None:
            params |= {"resourceVersion": str(revision), "resourceVersionMatch": "Exact"}
        page = msgspec.json.decode(await self._cluster.request("GET", self._path, params=params), type=Page)
        found = [Resource.parse(raw, target.api_version, target.kind) for raw in page.items or ()]
        return next((item for item in found if item.meta.uid == target.uid), None), int(page.metadata.resource_version)

    async def last_version(self, known: int, gone: int) -> Resource | None:
        """Of an object that existed at revision `known` and not at `gone`."""
        # Old revisions are compacted, so this looks back in growing steps before it bisects.
        step, last = 1, None
        while last is None and gone > known:
            probe = max(gone - step, known)
            last, _ = await self.at(probe)
            gone, known, step = (gone, probe, step) if last else (probe, known, step * 2)
        while last and gone - known > 1:
            found, middle = await self.at((known + gone) // 2)
            last, known, gone = (found, middle, gone) if found else (last, known, middle)
        return last


async def succession(cluster: Cluster, target: Target) -> Succession | None:
    """The version that the write was made against and the one after it, or None while there is no next one."""
    try:
        return await _walk_back(_Past(cluster, target), target)
    except ApiError as error:
        if error.is_passing:
            raise
        unreadable = f"driftstamp may not read {target.resource}"
        raise UnknowableError(unreadable if error.status == 403 else str(error)) from None
    except ValueError:
        raise UnknowableError("this API does not number its versions") from None


async def earlier_versions(cluster: Cluster, target: Target, version: Resource | None) -> AsyncIterator[Resource]:
    """Newest first, as far back as the API server still has them."""
    past = _Past(cluster, target)
    for _ in range(_MOST_STEPS):
        if version:
            version, _ = await past.at(int(version.meta.resource_version) - 1)
        if version is None:
            return
        yield version


async def _walk_back(past: _Past, target: Target) -> Succession | None:
    version, revision = await past.at(None)
    if not target.resource_version:
        return Succession(None, version) if version else None
    base, later = int(target.resource_version), None
    if version is None:
        version = await past.last_version(base, revision)
    elif int(version.meta.resource_version) <= base:
        return None
    for _ in range(_MOST_STEPS):
        if version is None or int(version.meta.resource_version) < base:
            return Succession(None, None)
        if int(version.meta.resource_version) == base:
            return Succession(version, later)
        later = version
        version, _ = await past.at(int(later.meta.resource_version) - 1)
    raise UnknowableError("the object changed too often since")


def confirm(entry: Entry, record: str | None, versions: Succession) -> bool:
    """Whether the write happened. Cuts the entry down to what did, and sets its outcome."""
    before, after = versions
    entry.outcome = "Confirmed"
    if entry.action in ("Delete", "Lock"):
        return before is not None and (after is None or bool(after.meta.deletion_timestamp))
    if after is None or (before is None and entry.target.resource_version):
        return False
    stored = after.annotations.get(names.RECORD)
    was_stamped = before is not None and stored != before.annotations.get(names.RECORD)
    if before and entry.action in ("Accept", "Surface"):
        return stored == record if record else same(before.content.root, after.content.root)
    if record is not None and stored != record:
        if was_stamped:
            return False
        entry.outcome, entry.note = "Unconfirmed", "the change was made, but without the stamp that names its author"
    entry.changes = [change for change in entry.changes if _happened(change, before, after)]
    return bool(entry.changes)


def _happened(change: Change, before: Resource | None, after: Resource) -> bool:
    if not change.shows_in(after.content):
        return False
    if before is None:
        return True
    was = before.content.get(change.steps)
    return not same(was, after.content.get(change.steps)) and (
        bool(change.omitted) or change.op == "reorder" or same(was, change.old)
    )

"""Finding the versions of an object before and after a write that was admitted.

A write commits only on top of the version that admission saw, so the very next version tells. The API server can
list as of any recent revision, which finds that version even after self-heal has replaced it.
"""

import time

from webhook.cluster.client import ApiError, Cluster, api_path, name_selector, parse_page
from webhook.history.confirm import Succession
from webhook.model.entry import Target
from webhook.model.resource import Resource

_MOST_STEPS = 100
# A right that is missing for no longer than this is being renewed, as in an upgrade.
_PASSING_SECONDS = 5


class UnknowableError(Exception):
    """The cluster won't tell what became of the write."""


class _Past:
    def __init__(self, cluster: Cluster, target: Target) -> None:
        self._cluster, self._target = cluster, target
        self._path = api_path(target.api_version, target.resource, target.namespace)

    async def at(self, revision: int | None) -> tuple[Resource | None, int]:
        """Return the object as of a revision or now, and that revision."""
        target = self._target
        params = {"fieldSelector": name_selector(target.name)}
        if revision is not None:
            params |= {"resourceVersion": str(revision), "resourceVersionMatch": "Exact"}
        page = parse_page(await self._cluster.request("GET", self._path, params=params))
        found = [Resource.parse(raw, target.api_version, target.kind) for raw in page.items or ()]
        return next((item for item in found if item.meta.uid == target.uid), None), int(page.metadata.resource_version)

    async def last_version(self, known: int, gone: int) -> Resource | None:
        """Return the last version of an object that existed at revision `known` and not at `gone`."""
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


class Commits:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        # For each kind that the server may not list, since when. It has no right to Secrets by design.
        self._refused_since: dict[tuple[str, str], float] = {("", "secrets"): 0}

    async def succession(self, target: Target) -> Succession | None:
        """Return the version that the write was made against and the next one, or None while there is no next one."""
        kind = target.group, target.resource
        try:
            found = await _walk_back(_Past(self._cluster, target), target)
        except ApiError as error:
            if (
                error.status == 403
                and time.time() - self._refused_since.setdefault(kind, time.time()) > _PASSING_SECONDS
            ):
                raise UnknowableError(f"driftstamp may not read {target.resource}") from None
            if error.status == 403 or error.is_retryable:
                raise
            raise UnknowableError(str(error)) from None
        except ValueError:
            raise UnknowableError("this API does not number its versions") from None
        self._refused_since.pop(kind, None)
        return found


async def version_written_against(cluster: Cluster, target: Target) -> Resource | None:
    """Return the object as a write found it."""
    return (await _Past(cluster, target).at(int(target.resource_version)))[0]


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

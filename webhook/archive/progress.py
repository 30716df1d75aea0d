"""How far the history has been copied. The replicas share it in a ConfigMap, since they may not read the archive."""

from typing import NamedTuple

import msgspec

from webhook.cluster.client import MERGE_PATCH, ApiError, Cluster, api_path, name_selector
from webhook.cluster.mirror import Mirror
from webhook.model.entry import version_number

_NAME = "driftstamp-archive"


class Mark(NamedTuple):
    # The archive's id and this installation's. With another of either, the resourceVersion means nothing.
    archive: str = ""
    installation: str = ""
    # Every entry whose resourceVersion is at most this is in the archive as it stands.
    copied: int = 0
    own_version: str = ""


class Progress:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace
        self.mirror = Mirror(
            _NAME, cluster, api_path("v1", "configmaps", namespace), _read, {"fieldSelector": name_selector(_NAME)},
            is_optional=True,
        )  # fmt: skip

    @property
    def mark(self) -> Mark:
        return self.mirror.items.get(f"{self._namespace}/{_NAME}", Mark())

    async def move(self, earlier: Mark, mark: Mark) -> bool:
        """Store a mark. Return False if another replica has moved it since `earlier`, or somebody has deleted it."""
        data = {"archive": mark.archive, "installation": mark.installation, "copied": str(mark.copied)}
        try:
            if earlier.own_version:
                patch = {"metadata": {"resourceVersion": earlier.own_version}, "data": data}
                path = api_path("v1", "configmaps", self._namespace, _NAME)
                stored = await self._cluster.request("PATCH", path, patch, content_type=MERGE_PATCH)
            else:
                stored = await self._cluster.request(
                    "POST", self.mirror.path, {"metadata": {"name": _NAME}, "data": data}
                )
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            await self.mirror.load()
            return False
        self.mirror.items[f"{self._namespace}/{_NAME}"] = _read(stored)
        self.mirror.on_change()
        return True


def _read(raw: bytes | msgspec.Raw, _: object = None) -> Mark:
    found = msgspec.json.decode(raw)
    data = found.get("data") or {}
    copied = version_number(data.get("copied", ""))
    return Mark(data.get("archive", ""), data.get("installation", ""), copied, found["metadata"]["resourceVersion"])

"""What managedFields tell about an object's shape and about who wrote it."""

from webhook.fields import sets
from webhook.fields.paths import Path, key_names_of
from webhook.model import names
from webhook.model.resource import Manager, Resource

# For objects without managedFields: the keyed lists of metadata, Pods and Services, by parent and name.
_IN_CONTAINER = {"env": ("name",), "ports": ("containerPort", "protocol"), "volumeMounts": ("mountPath",)}
_KNOWN_LISTS: dict[str, dict[str, tuple[str, ...]]] = {
    "f:metadata": {"finalizers": (), "ownerReferences": ("uid",)},
    "f:containers": _IN_CONTAINER,
    "f:initContainers": _IN_CONTAINER,
    "f:spec": {
        "containers": ("name",),
        "initContainers": ("name",),
        "volumes": ("name",),
        "imagePullSecrets": ("name",),
        "hostAliases": ("ip",),
        "ports": ("port", "protocol"),
    },
}


def is_core_style(group: str) -> bool:
    """Whether the group is named as only Kubernetes' own groups are."""
    return "." not in group


class Shape:
    """Which lists are keyed and which maps are atomic, read from field sets so that no schema is needed."""

    def __init__(self, *versions: Resource) -> None:
        entries = [entry for version in versions for entry in version.managers]
        # The editor's entry is small and usually answers, which leaves the large ones unparsed.
        self._entries = sorted(entries, key=lambda entry: len(entry.fields_v1))
        self._is_built_in = is_core_style(versions[0].group)
        self._units: dict[Path, Path] = {}

    def list_keys(self, path: Path) -> tuple[str, ...] | None:
        is_owned = False
        for entry in self._entries:
            if not entry.may_claim(path):
                continue
            node = sets.find(entry.fields, path)
            if node is not None:
                is_owned = True
                for step in node:
                    if step[0] in "kv":
                        return key_names_of(step)
        if is_owned or not (self._is_built_in or path[0] == names.METADATA):
            return None
        parent = next((step for step in reversed(path[:-1]) if step[0] == "f"), "")
        return _KNOWN_LISTS.get(parent, {}).get(path[-1][2:])

    def is_owned(self, path: Path) -> bool:
        return any(entry.claims(path) for entry in self._entries)

    def unit(self, path: Path) -> Path:
        """What must be owned to own `path`: itself, or the atomic map that holds it, such as a nodeSelector."""
        unit = self._units.get(path)
        if unit is None:
            unit = self._units[path] = self._find_unit(path)
        return unit

    def _find_unit(self, path: Path) -> Path:
        if self.is_owned(path):
            return path
        deepest, is_atomic = 0, False
        for entry in self._entries:
            depth, node = sets.descend(entry.fields, path)
            if depth > deepest:
                deepest, is_atomic = depth, not node
            elif depth == deepest and node:
                is_atomic = False
        return (
            path[:deepest]
            if is_atomic and deepest < len(path) and path[deepest - 1][0] == path[deepest][0] == "f"
            else path
        )


def writer(old: Resource, new: Resource) -> Manager | None:
    """The entry that a write renewed or grew. A write that only removes fields leaves none."""
    before = {entry.identity: entry for entry in old.managers}
    renewed = [
        entry
        for entry in new.managers
        if (was := before.get(entry.identity)) is None
        or entry.time != was.time
        or len(entry.fields_v1) > len(was.fields_v1)
    ]
    return max(renewed, key=lambda entry: entry.time or "", default=None)

"""What managedFields tell about an object's shape and about who wrote it."""

from webhook.fields.paths import Path, is_field, name_of
from webhook.model import names
from webhook.model.kinds import KEYED_LISTS
from webhook.model.resource import Manager, Resource


class Shape:
    """Which lists are keyed and which maps are atomic, read from field sets so that no schema is needed."""

    def __init__(self, *versions: Resource) -> None:
        entries = [entry for version in versions for entry in version.managers]
        # The editor's entry is small and usually answers, which leaves the large ones unparsed.
        self._entries = sorted(entries, key=lambda entry: len(entry.fields_v1))
        self._is_built_in = versions[0].is_built_in
        self._units: dict[Path, Path] = {}

    def list_keys(self, path: Path) -> tuple[str, ...] | None:
        """Return the fields that name a list's items: none for a set, and None for a list that is one value."""
        is_owned = False
        for entry in self._entries:
            if entry.claims(path):
                is_owned = True
                if (key_names := entry.fields.descend(path)[1].key_names) is not None:
                    return key_names
        if is_owned or not (self._is_built_in or path[0] == names.METADATA):
            return None
        parent = next((name_of(step) for step in reversed(path[:-1]) if is_field(step)), "")
        return KEYED_LISTS.get(parent, {}).get(name_of(path[-1]))

    def is_owned(self, path: Path) -> bool:
        return any(entry.claims(path) for entry in self._entries)

    def unit(self, path: Path) -> Path:
        """Return what must be owned to own `path`: itself, or the atomic map that holds it, such as a nodeSelector."""
        if path not in self._units:
            self._units[path] = path if self.is_owned(path) else self._enclosing_unit(path)
        return self._units[path]

    def _enclosing_unit(self, path: Path) -> Path:
        reached = [entry.fields.descend(path) for entry in self._entries]
        deepest = max((depth for depth, _ in reached), default=0)
        has_children = any(below for depth, below in reached if depth == deepest)
        is_atomic = 0 < deepest < len(path) and not has_children and all(map(is_field, path[deepest - 1 : deepest + 1]))
        return path[:deepest] if is_atomic else path


def writer(old: Resource, new: Resource) -> Manager | None:
    """Return the entry that a write renewed or grew. A write that only removes fields leaves none."""
    before = {entry.identity: entry for entry in old.managers}
    renewed = [
        entry
        for entry in new.managers
        if (was := before.get(entry.identity)) is None
        or entry.time != was.time
        or len(entry.fields_v1) > len(was.fields_v1)
    ]
    return max(renewed, key=lambda entry: entry.time or "", default=None)

"""JSON patches to an object's labels, annotations and managedFields."""

from functools import cache
from typing import Any

from webhook.fields.paths import pointer
from webhook.model import names
from webhook.model.resource import Manager, Resource

Patch = list[dict[str, Any]]
# None stands for a key that must not be there.
Wanted = dict[str, str | None]

_MANAGERS = "/metadata/managedFields"


def set_stamp(new: Resource, annotations: Wanted, *, labelled: bool, managers: list[Manager] | None = None) -> Patch:
    patch = set_keys("annotations", new.meta.annotations, annotations)
    patch += set_keys("labels", new.meta.labels, {names.DRIFTED_LABEL: "true" if labelled else None})
    return patch if managers is None else patch + set_managers(new.managers, managers)


def set_managers(current: list[Manager], wanted: list[Manager]) -> Patch:
    """Return the patch that gives managedFields these entries. It leaves out those that stay, which can be large."""
    if not current:
        return [{"op": "add", "path": _MANAGERS, "value": wanted}]
    had, has = set(map(id, current)), set(map(id, wanted))
    gone = [index for index, entry in enumerate(current) if id(entry) not in has]
    patch: Patch = [{"op": "remove", "path": f"{_MANAGERS}/{index}"} for index in reversed(gone)]
    added = [(index, entry) for index, entry in enumerate(wanted) if id(entry) not in had]
    return patch + [{"op": "add", "path": f"{_MANAGERS}/{index}", "value": entry} for index, entry in added]


def erase(resource: Resource) -> Patch:
    """Return the patch that removes a stamp which says nothing true of the object."""
    return set_stamp(resource, dict.fromkeys(names.OWN_ANNOTATIONS), labelled=False)


def set_keys(section: str, current: dict[str, str] | None, wanted: Wanted) -> Patch:
    """Return the patch that gives the labels or the annotations the wanted values."""
    if current is None:
        values = {name: value for name, value in wanted.items() if value is not None}
        return [{"op": "add", "path": "/metadata/" + section, "value": values}] if values else []
    patch: Patch = []
    for name, value in wanted.items():
        if current.get(name) != value:
            path = _pointer(section, name)
            patch.append(
                {"op": "remove", "path": path} if value is None else {"op": "add", "path": path, "value": value}
            )
    return patch


@cache
def _pointer(section: str, name: str) -> str:
    return pointer(("metadata", section, name))

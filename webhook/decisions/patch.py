"""JSON patches to an object's labels, annotations and managedFields."""

from typing import Any, cast

from webhook.fields.paths import pointer
from webhook.model import names
from webhook.model.resource import Manager, Resource

Patch = list[dict[str, Any]]
# None stands for a key that must not be there.
Wanted = dict[str, str | None]

_POINTERS = {
    section: {name: pointer(("metadata", section, name)) for name in (*keys, names.PENDING)}
    for section, keys in (("annotations", names.WRITTEN_ANNOTATIONS), ("labels", (names.DRIFTED_LABEL,)))
}


def set_stamp(new: Resource, annotations: Wanted, *, labelled: bool, managers: list[Manager] | None = None) -> Patch:
    patch = set_keys("annotations", new.meta.annotations, annotations)
    patch += set_keys("labels", new.meta.labels, {names.DRIFTED_LABEL: "true" if labelled else None})
    if managers is not None:
        patch.append({"op": "add", "path": "/metadata/managedFields", "value": managers})
    return patch


def erase(resource: Resource) -> Patch:
    """Remove a stamp that says nothing true of the object."""
    return set_stamp(resource, dict.fromkeys(names.OWN_ANNOTATIONS), labelled=False)


def set_keys(section: str, current: dict[str, str] | None, wanted: Wanted) -> Patch:
    if current is None:
        values = {name: value for name, value in wanted.items() if value is not None}
        return [{"op": "add", "path": "/metadata/" + section, "value": values}] if values else []
    pointers = _POINTERS[section]
    return [
        {"op": "remove", "path": pointers[name]}
        if value is None
        else {"op": "add", "path": pointers[name], "value": value}
        for name, value in wanted.items()
        if current.get(name) != value
    ]


def written(patch: Patch, annotation: str) -> str | None:
    """The value that a patch gives one of our annotations."""
    for step in patch:
        if step["path"] == _POINTERS["annotations"][annotation]:
            return step.get("value")
        if step["path"] == "/metadata/annotations":
            return cast("str | None", step["value"].get(annotation))
    return None


def holds_in(patch: Patch, stored: Resource) -> bool:
    """Whether the stored record is the one that the patch asked for."""
    asks = any(step["path"] in (_POINTERS["annotations"][names.RECORD], "/metadata/annotations") for step in patch)
    return not asks or written(patch, names.RECORD) == stored.annotations.get(names.RECORD)

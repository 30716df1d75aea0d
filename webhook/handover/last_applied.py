"""The half of a hand-over that client-side apply and its diff see: the last-applied annotation."""

from webhook.context.tracked import as_last_applied
from webhook.context.write import Write
from webhook.fields.document import Document, clone, same
from webhook.model import names
from webhook.model.record import Change


def with_hand_over(write: Write, changes: list[Change], marker: str) -> tuple[str, list[Change]]:
    """Return Argo CD's manifest with the marker and the handed-over fields, and the changes with notes to undo that."""
    obj = write.obj
    noted = [_noted(write, change) for change in changes]
    added = [change for change in noted if change.inserted_depth or change.overwrote]
    manifest = write.applied.manifest or Document({"apiVersion": obj.new.api_version, "kind": obj.new.kind})
    if obj.settings.sensitive:
        manifest = Document(obj.blanked(manifest.root))
    document = manifest.copy_for([names.MARKER_PATH, *(change.steps for change in added)])
    for change in added:
        document.put(change.steps, clone(change.new))
    document.put(names.MARKER_PATH, marker)
    return as_last_applied(document.root), noted


def _noted(write: Write, change: Change) -> Change:
    if change.held or not change.sets_value:
        return change
    manifest = write.applied.manifest
    depth, declared = manifest.descend(change.steps) if manifest else (0, None)
    if depth < len(change.steps):
        return change.but(inserted_depth=depth + 1)
    # The diff of a custom resource looks only at those fields of a list's items that were applied.
    is_custom_list = type(change.new) is list and not write.obj.is_built_in
    return change.but(overwrote=True) if is_custom_list and same(declared, change.old) else change

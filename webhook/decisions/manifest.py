"""The half of a hand-over that client-side apply and its diff see: the last-applied annotation."""

import orjson

from webhook.decisions.subject import Subject
from webhook.fields import patterns
from webhook.fields.document import Document, Json, same
from webhook.fields.paths import ANY_FIELD
from webhook.model import names
from webhook.model.record import Change


def grafted(subject: Subject, manifest: Document | None, changes: list[Change], marker: str) -> str:
    """Argo CD's manifest with the marker and the handed-over fields. Notes on each change how to take it out."""
    new = subject.new
    root = manifest.root if manifest else {"apiVersion": new.api_version, "kind": new.kind}
    additions = []
    for change in changes:
        if change.held or change.op in ("remove", "reorder"):
            continue
        depth, declared = manifest.descend(change.steps) if manifest else (0, None)
        if depth < len(change.steps):
            change.graft = depth + 1
            additions.append(change)
        elif type(change.new) is list and not subject.is_built_in and same(declared, change.old):
            # The diff of a custom resource looks only at those fields of a list's items that were applied.
            change.overwrote = True
            additions.append(change)
    document = manifest if manifest and not subject.rules.sensitive else Document(_blanked(subject, root))
    for change in additions:
        document.put(change.steps, change.new)
    document.put(names.MARKER_PATH, marker)
    return _text(document.root)


def restored(subject: Subject, manifest: Document | None) -> str | None:
    return _text(_blanked(subject, manifest.root)) if manifest else None


def _blanked(subject: Subject, root: Json) -> Json:
    """A reply must carry no sensitive value. Apply reads this manifest only to learn which keys to remove."""
    sensitive = subject.rules.sensitive
    if not sensitive:
        return root
    kept = {name: root[name] for name in ("apiVersion", "kind", "metadata") if name in root}
    result: Json = patterns.blank((ANY_FIELD,), root) | kept if sensitive.is_whole else root
    for pattern in sensitive.patterns:
        result = patterns.blank(pattern, result)
    return result


def _text(root: Json) -> str:
    return orjson.dumps(root, option=orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE).decode()

"""One object's live drift without its values: the spec of a DriftedObject. docs/formats.md describes it."""

from msgspec import Struct

from webhook.model.entry import Target
from webhook.model.record import Change, Keep
from webhook.model.text import clip

_MOST_LISTED = 20
_LONGEST_PATH = 200


class Listed(Struct, omit_defaults=True, frozen=True):
    path: str
    user: str = ""
    time: str = ""
    held: str = ""
    kept: Keep | None = None
    # While it is live, Argo CD shows the object as OutOfSync.
    shows: bool = False


class Summary(Struct, rename="camel", omit_defaults=True, frozen=True):
    # Its resourceVersion is the one that the summary is true of, or the lowest that this can be.
    target: Target
    app: str = ""
    # The namespace whose mode it follows.
    namespace: str = ""
    fields: int = 0
    since: str = ""
    kept_since: str = ""
    # The oldest changes.
    changes: tuple[Listed, ...] = ()


def summarise(target: Target, app: str, namespace: str, changes: list[Change], unlisted: int = 0) -> Summary:
    oldest = sorted(changes, key=lambda change: change.time or "~")[:_MOST_LISTED]
    listed = tuple(
        Listed(
            clip(change.bare_path, _LONGEST_PATH), change.who or change.manager, change.time, change.held,
            change.kept, change.declared or not change.held,
        )
        for change in oldest
    )  # fmt: skip
    kept_since = min((change.kept.time for change in changes if change.kept), default="")
    return Summary(
        target, app, namespace, len(changes) + unlisted, listed[0].time if listed else "", kept_since, listed
    )

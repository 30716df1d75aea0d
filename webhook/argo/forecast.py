"""What Argo CD does, and when, once one of an Application's objects goes OutOfSync."""

import math
from enum import Enum, auto
from typing import NamedTuple

from webhook.argo.application import Application
from webhook.argo.ignore import IgnoreRule
from webhook.argo.sync import OUT_OF_SYNC_ONLY, REPLACE, RESPECT_IGNORED, own_options
from webhook.argo.tracking import Installation
from webhook.argo.windows import are_open
from webhook.model.resource import Resource

# A shorter wait is lost in the time that Argo CD takes to notice a change.
_AT_ONCE_SECONDS = 2
_OWN_REVISION = "set targetRevision to a tag or branch that only this app's commits move, and sync it"
_ONLY_OUT_OF_SYNC = f"add {OUT_OF_SYNC_ONLY} to its syncOptions"


class Start(Enum):
    NOTHING = auto()
    # Self-heal: only what is OutOfSync, and no hooks.
    PARTIAL_SYNC = auto()
    FULL_SYNC = auto()


class SideEffect(NamedTuple):
    # Completes "the sync that it would start ...".
    what: str
    # The change to the Application that ends it.
    remedy: str


class Revert(NamedTuple):
    """Who reverts an edit and when: `self-heal` and `at once`."""

    by: str
    when: str = ""
    # Why it is no sooner.
    cause: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.by, "will revert it", self.when, self.cause and f"({self.cause})")))


# No full sync has been seen, so its hooks and objects are not known.
UNSEEN = SideEffect("may run hooks", "sync it once")
_MAY_REPLACE = SideEffect("may replace other objects", _ONLY_OUT_OF_SYNC)


def started_by_drift(app: Application) -> Start:
    if not app.is_automated:
        return Start.NOTHING
    if app.last_sync.is_behind:
        return Start.FULL_SYNC
    return Start.PARTIAL_SYNC if app.self_heal and not app.last_sync.has_failed else Start.NOTHING


def revert(app: Application | None, argo: Installation, now: float) -> Revert:
    if app is None:
        return Revert("a sync", cause="driftstamp can't tell when")
    start, last = started_by_drift(app), app.last_sync
    if start is Start.NOTHING:
        cause = "the last sync failed" if app.self_heal else "self-heal is off"
        return Revert("the next commit or sync" if app.is_automated else "the next sync", cause=cause)
    by = "self-heal" if app.self_heal else "auto-sync"
    if last.cannot_compare:
        return Revert(by, "once the app's error is gone")
    is_open = _is_window_open(app, argo, now)
    if is_open is False:
        return Revert(by, "when its sync window opens")
    wait = last.finished + argo.backoff.delay(last.heal_attempts) - now if start is Start.PARTIAL_SYNC else 0
    if last.is_running:
        when = "after the sync that is running"
    else:
        when = "at once" if wait <= _AT_ONCE_SECONDS else f"in about {math.ceil(wait)} s"
    return Revert(by, when, "" if is_open else "unless a sync window is closed")


def side_effect(app: Application, argo: Installation, edited: Resource | None, now: float) -> SideEffect | None:
    """Return what the sync that drift in `edited` starts would do besides reverting it, or might.

    Without `edited`, it is about any of the Application's objects.
    """
    start = started_by_drift(app)
    if start is Start.NOTHING:
        return None
    if app.prunes_unseen:
        return SideEffect("would prune objects", "add Prune=false to the sync-options of its IgnoreExtraneous objects")
    if start is Start.FULL_SYNC:
        if app.has_live_hooks or (app.last_sync.full and app.last_sync.full.ran_hooks):
            return SideEffect("would run hooks", _OWN_REVISION)
        if not app.self_heal:
            return SideEffect("would revert it although self-heal is off", "set selfHeal: true")
    # Self-heal doesn't wait after a full sync, and so often syncs again before its cache has heard of the first one.
    # The marker is gone by then, and with it the webhook's say. A window gives a commit time to make the sync full.
    may_be_full = start is Start.FULL_SYNC or _is_window_open(app, argo, now) is False
    if may_be_full and (effect := _on_unmarked(app, argo, edited)):
        return effect
    # A partial sync names its objects without their namespaces.
    reaches_others = start is Start.FULL_SYNC or app.has_namesakes
    if reaches_others and OUT_OF_SYNC_ONLY not in app.sync_options:
        return _on_others(app, argo, edited)
    return UNSEEN if start is Start.FULL_SYNC and app.last_sync.full is None else None


def may_replace_others(app: Application, argo: Installation, edited: Resource | None, now: float) -> bool:
    """Tell whether all that stands against a hand-over is that the other objects' own sync options are not known."""
    return side_effect(app, argo, edited, now) is _MAY_REPLACE


def _is_window_open(app: Application, argo: Installation, now: float) -> bool | None:
    windows = argo.windows_of(app)
    return None if windows is None else are_open(windows, app, now)


def _on_unmarked(app: Application, argo: Installation, resource: Resource | None) -> SideEffect | None:
    """Return what a sync does to an object that is in sync, or without one to any of the Application's."""
    if REPLACE in app.sync_options or (resource and REPLACE in own_options(resource)):
        return SideEffect("would replace objects that are in sync", f"remove {REPLACE}")
    rules = argo.ignore_rules(app, resource) if resource else _rules_in_use(app, argo)
    if rules and RESPECT_IGNORED not in app.sync_options:
        return SideEffect("may reset ignored fields", f"add {RESPECT_IGNORED} to its syncOptions")
    return None


def _on_others(app: Application, argo: Installation, edited: Resource | None) -> SideEffect | None:
    if effect := _on_unmarked(app, argo, None):
        return effect
    # Respecting ignored fields doesn't keep a Secret's data from the stringData in Git.
    if ("", "Secret") in app.kinds and any(rule.is_about("", "Secret") for rule in argo.all_ignore_rules(app)):
        return SideEffect("may reset a Secret's ignored data", _ONLY_OUT_OF_SYNC)
    full, own = app.last_sync.full, edited and (edited.group, edited.kind, edited.meta.namespace, edited.meta.name)
    if full is None:
        return UNSEEN
    return None if all(ref == own for ref in full.unproven) else _MAY_REPLACE


def _rules_in_use(app: Application, argo: Installation) -> list[IgnoreRule]:
    return [rule for rule in argo.all_ignore_rules(app) if any(rule.is_about(*kind) for kind in app.kinds)]

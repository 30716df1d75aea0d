"""What an Application's status tells of its last sync."""

import re
import sys
from typing import Any, NamedTuple

from msgspec import Struct, field

from webhook.model.times import seconds_at

# How kubectl reports an apply. It says "created" whether or not later syncs will replace the object.
_APPLIED = (" unchanged", " configured", " serverside-applied")
_REFUSED_DRY_RUN = re.compile(r"dryrun mode for resource (\w+)/(\S+): ")
_CONFLICT = "the object has been modified"

_FOR_ITS_CONTENT = re.compile(r" is invalid|denied (the )?request")

# A kind, namespace and name. A refused diff names no namespace.
Refusal = tuple[str, str, str]
_NONE: frozenset[Refusal] = frozenset()


class Ref(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str


class Listed(Struct):
    """An item of `status.resources` or of a sync's result."""

    group: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    status: str = ""
    message: str = ""
    hook: bool = False
    hookType: str = ""
    requiresPruning: bool = False

    @property
    def ref(self) -> Ref:
        return Ref(sys.intern(self.group), sys.intern(self.kind), sys.intern(self.namespace), self.name)


class _Sources(Struct):
    source: Any = None
    sources: list[Any] | None = None
    revision: str = ""
    revisions: list[str] | None = None


class _Request(_Sources):
    resources: list[Any] | None = None
    dryRun: bool = False
    syncStrategy: dict[str, Any] | None = None
    autoHealAttemptsCount: int = 0


class Operation(Struct):
    sync: _Request = field(default_factory=_Request)
    initiatedBy: dict[str, Any] = {}


class _Result(_Sources):
    resources: list[Listed] | None = None


class _State(Struct):
    operation: Operation = field(default_factory=Operation)
    phase: str = ""
    startedAt: str | None = None
    finishedAt: str | None = None
    retryCount: int = 0
    syncResult: _Result | None = None


class _Comparison(_Sources):
    status: str = ""
    comparedTo: _Sources = field(default_factory=_Sources)


class Status(Struct):
    resources: list[Listed] | None = None
    sync: _Comparison = field(default_factory=_Comparison)
    operationState: _State | None = None
    reconciledAt: str | None = None
    controllerNamespace: str = ""
    conditions: list[dict[str, Any]] | None = None


class FullSync(NamedTuple):
    """What the last sync of the whole Application showed."""

    ran_hooks: bool
    # The objects of which it is not known that a sync applies them, and doesn't replace them.
    unproven: tuple[Ref, ...]


class LastSync(Struct, frozen=True, gc=False):
    # Git's revision or the source has changed since, so that going OutOfSync starts a full automated sync.
    is_behind: bool = True
    phase: str = ""
    # The commit that is being synced, or was last. With several sources there is one for each.
    revision: str = ""
    is_manual: bool = False
    # It names its objects, as self-heal does.
    is_partial: bool = False
    # The Application has not been Synced since the sync before this one, which was no such repeat itself.
    may_be_repeat: bool = False
    was_synced_since: bool = True
    started: float = 0
    # When the first of the syncs of this revision that were seen began. Self-heal may have followed it.
    revision_since: float = 0
    finished: float = 0
    heal_attempts: int = 0
    # A later, partial sync takes its place in the status, so this is remembered. None if none was seen.
    full: FullSync | None = None
    # Each object that a sync or a diff was refused for, until one succeeds.
    refused: frozenset[Refusal] = _NONE
    # Those that the API server or a policy rejected for their content in a sync of this revision.
    invalid: frozenset[Refusal] = _NONE
    # An error keeps Argo CD from comparing the Application, and so from syncing it.
    cannot_compare: bool = False
    # Tells one attempt, and each of its phases, from the next.
    attempt: int = 0

    @property
    def is_running(self) -> bool:
        return self.phase in ("Running", "Terminating")

    @property
    def has_failed(self) -> bool:
        return self.phase in ("Failed", "Error")


def read_last_sync(status: Status, requested: Operation | None, earlier: LastSync) -> LastSync:
    """Return what the status says, with what was seen `earlier` and is no longer in it."""
    state = status.operationState or _State()
    results = (state.syncResult and state.syncResult.resources) or []
    attempt = hash((state.startedAt, state.finishedAt, state.retryCount, state.phase, len(results)))
    is_news = attempt != earlier.attempt
    revision = _revision(status, requested, state)
    invalid = earlier.invalid if revision == earlier.revision and state.phase != "Succeeded" else _NONE
    if is_news and (
        found := {(it.kind, it.namespace, it.name) for it in results if _FOR_ITS_CONTENT.search(it.message)}
    ):
        invalid |= found
    is_running = requested is not None or state.phase in ("Running", "Terminating")
    is_starting = is_running and not earlier.is_running
    started = seconds_at(state.startedAt) if state.startedAt else 0
    is_begun = requested is None or state.phase == "Running"
    return LastSync(
        # Argo CD clears the last sync's state as it asks for the next.
        is_behind=_is_behind(status.sync, state) if status.operationState else earlier.is_behind or not requested,
        phase="Running" if requested else sys.intern(state.phase),
        revision=revision,
        invalid=invalid,
        is_manual=not (requested or state.operation).initiatedBy.get("automated"),
        is_partial=bool((requested or state.operation).sync.resources),
        may_be_repeat=not (earlier.was_synced_since or earlier.may_be_repeat) if is_starting else earlier.may_be_repeat,
        was_synced_since=not is_running and (earlier.was_synced_since or status.sync.status == "Synced"),
        started=started,
        revision_since=(revision == earlier.revision and earlier.revision_since) or (started if is_begun else 0),
        finished=seconds_at(state.finishedAt) if state.finishedAt else 0,
        heal_attempts=state.operation.sync.autoHealAttemptsCount,
        full=_full_sync(status, results) if is_news and _is_full(state, results) else earlier.full,
        refused=_refused(status, results if is_news else [], earlier.refused),
        cannot_compare=any(
            each.get("type") in ("ComparisonError", "InvalidSpecError") for each in status.conditions or ()
        ),
        attempt=attempt,
    )


def _revision(status: Status, requested: Operation | None, state: _State) -> str:
    # A request may name a branch or nothing. Until it has started, the result is the last sync's.
    is_waiting = requested is not None and state.phase != "Running"
    for found in (None if is_waiting else state.syncResult, requested.sync if requested else None, status.sync):
        if found and (revision := ",".join(found.revisions or ()) or found.revision):
            return revision
    return ""


def _is_behind(now: _Comparison, state: _State) -> bool:
    tried = state.syncResult or state.operation.sync
    if now.comparedTo.sources:
        return tried.revisions != now.revisions or tried.sources not in (None, now.comparedTo.sources)
    return tried.revision != now.revision or tried.source not in (None, now.comparedTo.source)


def _is_full(state: _State, results: list[Listed]) -> bool:
    # A sync that is asked for with kubectl inherits the fields of the last one, so a hook is the surer sign.
    if any(result.hookType for result in results):
        return True
    request = state.operation.sync
    skips_hooks = "apply" in (request.syncStrategy or ())
    return state.phase == "Succeeded" and not (request.resources or request.dryRun or skips_hooks)


def _full_sync(status: Status, results: list[Listed]) -> FullSync:
    applied = {result.ref for result in results if result.message.endswith(_APPLIED)}
    synced = [item for item in results if not item.hookType and not item.status.startswith("Prune")]
    listed = [item for item in status.resources or () if not (item.hook or item.requiresPruning)]
    unproven = {item.ref for item in synced + listed} - applied
    return FullSync(any(result.hookType for result in results), tuple(sorted(unproven)))


def _refused(status: Status, results: list[Listed], earlier: frozenset[Refusal]) -> frozenset[Refusal]:
    if status.sync.status == "Synced" and not results:
        return _NONE
    passed = {
        (result.kind, namespace, result.name)
        for result in results
        if result.status == "Synced"
        for namespace in (result.namespace, "")
    }
    failed = {
        (result.kind, result.namespace, result.name)
        for result in results
        if result.status == "SyncFailed" and _CONFLICT not in result.message
    }
    for condition in status.conditions or ():
        failed.update((kind, "", name) for kind, name in _REFUSED_DRY_RUN.findall(condition.get("message", "")))
    return (earlier - passed) | failed or _NONE

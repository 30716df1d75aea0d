"""`export`: an edit as a patch, or made in the Application's source in a local clone."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson
from msgspec.structs import replace

from webhook.admission.messages import listing
from webhook.admission.requests import Request
from webhook.argo.applied import Applied
from webhook.argo.sources import Directory, Source, Sources, sources_of
from webhook.argo.sync import Method
from webhook.cli import terminal
from webhook.cli.asking import ask
from webhook.cli.commands.live import recorded
from webhook.cli.entries import stored_entries
from webhook.cli.session import Session
from webhook.cluster.client import ApiError, api_path
from webhook.context.tracked import REPLICAS
from webhook.export.goal import Goal
from webhook.export.patch import git_patch, writable
from webhook.export.place import place
from webhook.export.workspace import workspace
from webhook.fields.document import Document
from webhook.model.entry import Target
from webhook.model.errors import InputError
from webhook.model.ownership import Shape
from webhook.model.record import Change, stored_record
from webhook.model.resource import Resource

_MOST_NOTES = 10


class _Edit(NamedTuple):
    target: Target
    app: str
    changes: list[Change]
    # How many more there were.
    dropped: int
    authors: list[str]
    reasons: list[str]


async def export(
    session: Session, target: str, entry: str | None, into: Path | None, path: str | None, values: tuple[str, ...]
) -> int:
    if (path or values) and not into:
        raise InputError("--path and --values need --into")
    kind, namespace, name = await session.locate(target)
    live: Resource | None = None
    try:
        live = await session.fetch(kind, namespace, name)
    except ApiError as error:
        if error.status != 404:
            raise
    edit = _on_record(live) if live and not (entry or session.options.since) else None
    edit = edit or await _from_history(session, target, entry)
    if edit.dropped:
        session.problems.append(f"left out {edit.dropped} changes that had no room; try --since to read the history")
    changes, left_out = writable(await _without_autoscaled(session, edit))
    session.problems += left_out
    app = await _sources(session, edit.app, kind.path(namespace, name) if live else "")
    if into:
        _into_clone(edit._replace(changes=changes), live, _as_told(app, edit, path, values), into)
        return 0
    patch, left_out = git_patch(edit.target, changes, _as_in_git(live) if live else None)
    session.problems += left_out
    terminal.document(patch, session.options.output)
    if app and app.has_chart:
        terminal.note("this patch is no use to a Helm chart. With --into CLONE, export finds and sets the values keys")
    return 0


def _on_record(live: Resource) -> _Edit | None:
    if not (item := recorded(live)):
        return None
    # A value that the record has no room for is read from the object.
    changes = [
        change.but(new=live.content.get(change.steps), omitted="")
        if change.omitted in ("size", "removed") and change.sets_value
        else change
        for change in item.changes
    ]
    reasons = [change.kept.reason for change in changes if change.kept]
    return _Edit(item.target, item.app, changes, item.dropped, [change.who for change in changes], reasons)


async def _from_history(session: Session, target: str, wanted: str | None) -> _Edit:
    entries = [
        entry
        for name, entry, _ in await stored_entries(session, target)
        if (name == wanted if wanted else entry.action in ("Edit", "Scale"))
    ]
    if not entries:
        raise InputError(
            f"{target} has no history entry {wanted}" if wanted else f"{target} has no edit on record or in the history"
        )
    entries = entries if session.options.since else entries[-1:]
    for entry in entries:
        terminal.note(f"from the history: {entry.who} at {entry.time}")
    changes = [
        change for entry in entries for change in entry.changes if entry.action == "Routine" or not change.routine
    ]
    return _Edit(
        entries[-1].target, entries[-1].app, changes, sum(entry.dropped for entry in entries),
        [entry.who for entry in entries], [entry.reason for entry in entries],
    )  # fmt: skip


async def _without_autoscaled(session: Session, edit: _Edit) -> list[Change]:
    """Leave out a count of replicas that an autoscaler owns. In Git, the two would fight."""
    others, target = [change for change in edit.changes if change.steps != REPLICAS], edit.target
    if len(others) == len(edit.changes):
        return others
    path = api_path("autoscaling/v2", "horizontalpodautoscalers", target.namespace)
    try:
        scalers = [orjson.loads(memoryview(raw)) async for raw in (await session.cluster()).items(path)]
    except ApiError as error:
        session.problems.append(f"left out spec.replicas, since an autoscaler may own it: {error}")
        return others
    for scaler in scalers:
        scaled = scaler["spec"]["scaleTargetRef"]
        if (scaled["kind"], scaled["name"]) == (target.kind, target.name):
            session.skipped.append(f"left out spec.replicas: the autoscaler {scaler['metadata']['name']} owns it")
            return others
    return edit.changes


async def _sources(session: Session, app: str, object_path: str) -> Sources | None:
    """Read the Application. Where the user may not, or it is on a hub, the webhook tells what is no secret."""
    cluster, namespace = await session.cluster(), (await session.policy()).settings.argocd.namespace
    with suppress(ApiError):
        place = app.split("_", 1) if "_" in app else (namespace, app)
        return sources_of(await cluster.request("GET", api_path("argoproj.io/v1alpha1", "applications", *place)))
    with suppress(ApiError, InputError):
        told = await ask(cluster, object_path, Request("sources"), Sources) if object_path else None
        return told if told and told.sources else None
    return None


def _as_told(app: Sources | None, edit: _Edit, path: str | None, values: tuple[str, ...]) -> Sources:
    """Return the Application's sources as --path and --values change them."""
    if app is None and path is None:
        raise InputError(f"the Application {edit.app} can't be read; name its folder in the clone with --path")
    unknown = (Source(directory=Directory(recurse=True)),)
    app = app or Sources(edit.app.rpartition("_")[2], edit.target.namespace, unknown)
    sources = [source if path is None or source.ref else replace(source, path=path, chart="") for source in app.sources]
    files = tuple(f"/{file}" for file in values)
    return replace(
        app, sources=tuple(replace(s, helm=replace(s.helm, valueFiles=files)) if files else s for s in sources)
    )


def _as_in_git(live: Resource) -> Document:
    """Return the object as last-applied has it, if it does, which keeps defaults and controllers' items out."""
    return Applied(live, stored_record(live), Method.CLIENT_SIDE, Shape(live)).manifest or live.content


def _into_clone(edit: _Edit, live: Resource | None, app: Sources, clone: Path) -> None:
    if not edit.changes:
        terminal.note("there is nothing that may be written")
        return
    with workspace(clone) as work:
        try:
            notes = place(Goal(edit.target, edit.changes, live.content if live else None), work, app)
        except InputError as error:
            is_blind = app.is_redacted and any(each.helm.valuesObject or each.helm.parameters for each in app.sources)
            doubt = " You may not read the Application's own values, so they were left out." if is_blind else ""
            raise InputError(f"{error}. The clone is untouched.{doubt}") from None
        lines = list(work.diff())
        work.save()
    if not lines:
        terminal.note("the clone has this edit already")
        return
    for line in lines:
        terminal.line(line.expandtabs(), {"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))
    for note in notes[:_MOST_NOTES] + [f"and {len(notes) - _MOST_NOTES} more"] * (len(notes) > _MOST_NOTES):
        terminal.note(note)
    terminal.line("")
    terminal.line("Nothing is committed. A message for the commit:", bold=True)
    reasons = [f"Reason: {reason}" for reason in dict.fromkeys(edit.reasons) if reason]
    authors = [f"Edited-by: {author}" for author in dict.fromkeys(edit.authors) if author]
    for line in (
        "",
        f"Adopt the manual edit to {edit.target.place}",
        "",
        listing(edit.changes, 5),
        "",
        *reasons,
        *authors,
    ):
        terminal.line(line)

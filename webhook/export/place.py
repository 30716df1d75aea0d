"""Finding, among an Application's sources, the one that has the object, and changing it."""

from pathlib import Path

import msgspec

from webhook.argo.sources import Source, Sources
from webhook.export import chart, overlay, plain
from webhook.export.goal import Goal, NotHereError
from webhook.export.workspace import Workspace
from webhook.model.errors import InputError


def place(goal: Goal, work: Workspace, app: Sources) -> list[str]:
    """Change the workspace so that it renders the goal, and return what else the user should know."""
    failures = []
    # Where two sources have the object, Argo CD takes the last.
    for source in reversed(app.sources):
        if source.path or source.chart or not source.ref:
            try:
                return _in_source(goal, work, source, app)
            except InputError as error:
                work.undo()
                failures.append(error)
    telling = [error for error in failures if not isinstance(error, NotHereError)] or failures
    raise InputError("; ".join(map(str, telling)) or "the Application has no source")


def _in_source(goal: Goal, work: Workspace, source: Source, app: Sources) -> list[str]:
    if source.plugin is not None:
        raise InputError("the Application is rendered by a plugin, so the result can't be checked")
    if source.chart:
        return chart.place(goal, work, source, app)
    folder = work.inside(source.path)
    if not folder.is_dir():
        raise NotHereError(f"the clone has no folder {source.path}; is it a clone of {source.repoURL}?")
    source = _with_overrides(work, folder, source, app.name)
    if (folder / "Chart.yaml").exists():
        return chart.place(goal, work, source, app)
    if any((folder / name).exists() for name in overlay.FILES):
        return overlay.place(goal, work, folder, source.kustomize)
    return plain.place(goal, work, folder, source.directory)


def _with_overrides(work: Workspace, folder: Path, source: Source, app: str) -> Source:
    """Add the files in which Argo CD's image updater overrides the Application's own settings."""
    for file in (folder / ".argocd-source.yaml", folder / f".argocd-source-{app}.yaml"):
        if file.exists():
            merged, overrides = msgspec.to_builtins(source), work.load(file)
            for tool in ("helm", "kustomize"):
                merged[tool] = merged.get(tool, {}) | (overrides.get(tool) or {})
            try:
                source = msgspec.convert(merged, Source)
            except msgspec.ValidationError as error:
                raise InputError(f"{work.name(file)}: {error}") from None
    return source

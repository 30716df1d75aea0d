"""A Helm chart: the values key that gives a field is found by rendering, and set in the Application's values file."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from webhook.argo.sources import Source, Sources
from webhook.export import values_keys
from webhook.export.goal import Goal, is_met, side_effects
from webhook.export.values_keys import Guess
from webhook.export.workspace import Workspace
from webhook.fields import paths
from webhook.fields.diff import diff
from webhook.fields.document import ABSENT, Document, Json, clone
from webhook.model.errors import InputError
from webhook.model.record import Change
from webhook.model.text import clip

_MOST_TRIES = 40
# Once a key gives the field and changes more, this many others are tried for one that doesn't.
_MORE_TRIES = 8
_PROBE = "driftstamp-values"


def place(goal: Goal, work: Workspace, source: Source, app: Sources) -> list[str]:
    return _Chart(goal, work, source, app).place()


class _Chart:
    def __init__(self, goal: Goal, work: Workspace, source: Source, app: Sources) -> None:
        self._goal, self._work, self._helm, self._app = goal, work, source.helm, app
        self._folder = _pulled(work, source) if source.chart else _with_dependencies(work, work.inside(source.path))
        self._files = list(self._values_files(source))
        self._hints: dict[str, str] = {}
        self._before = self._render()
        self._index = goal.place_in(self._before, f"the chart {source.chart or source.path}")
        # Random passwords and certificates differ each time.
        self._noise = side_effects(self._before, self._render())

    def place(self) -> list[str]:
        changes = self._goal.unmet(self._before[self._index])
        if not changes:
            return []
        start = self._effective_values()
        templates = (
            file.read_text(errors="replace") for file in (self._folder / "templates").rglob("*") if file.is_file()
        )
        mentioned, values, rendered, lacking = values_keys.mentioned_keys(templates), start, self._before, []
        for change in changes:
            if not is_met(change, self._own(rendered)):
                found = self._search(change, values, rendered, mentioned)
                values, rendered = found or (values, rendered)
                lacking += [] if found else [change.path + self._hints.get(change.path, "")]
        settings = _difference(start, values)
        if lacking:
            others = f". The rest takes {_spelled(settings)}" if settings else ""
            raise InputError(f"no values key was found that controls {', '.join(lacking)}{others}")
        self._write(settings)
        expected, after = clone(self._before), self._render()
        expected[self._index] = self._goal.reached(self._before[self._index], changes)
        if unmet := self._goal.unmet(self._own(after)):
            raise InputError(f"with {_spelled(settings)}, the chart would not give the live value of {unmet[0].path}")
        return [f"this also changes {effect}" for effect in sorted(self._effects(expected, after))]

    def _search(
        self, change: Change, values: Json, rendered: list[Json], mentioned: set[paths.Path]
    ) -> tuple[Json, list[Json]] | None:
        """Return the values that make this change with the fewest others, and what they render."""
        manifest = self._own(rendered)
        wanted = self._goal.reached(manifest, [change])
        expected = [wanted if each is manifest else each for each in rendered]
        allowed = {each.path for each in self._goal.unmet(wanted)}
        guesses = values_keys.guesses(change, manifest, wanted, values, mentioned)
        best, last = None, _MOST_TRIES
        for number, guess in enumerate(guesses):
            if number >= last:
                break
            trial = _with(values, guess)
            try:
                result = self._render(_with_nulls(trial, values))
                unmet = {each.path for each in self._goal.unmet(self._own(result))}
            except InputError as error:
                # A wrong guess often breaks the chart's schema or a template. The best one's failure may tell why.
                if number == 0:
                    self._hints[change.path] = f" (with {_spelled(guess)}, {error})"
                continue
            if unmet <= allowed:
                cost = len(self._effects(expected, result))
                last = min(last, number + _MORE_TRIES if cost else 0)
                best = (cost, trial, result) if best is None or cost < best[0] else best
        return best and best[1:]

    def _write(self, settings: Guess) -> None:
        """Set each key in the last file that has it, or else in the last file."""
        inline, defaults = Document(self._helm.inline_values()), self._folder / "values.yaml"
        parameters = paths.Region(_parameter_key(parameter.name) for parameter in self._helm.parameters)
        for key, value in settings.items():
            where = (
                "helm.parameters" if parameters.touches(key) else "helm.values" if inline.get(key) is not ABSENT else ""
            )
            if where:
                raise InputError(
                    f"{paths.spell(key)} is set by {where} in the Application; make it {_shown(value)} there"
                )
        files = [file for file in self._files or [defaults] if file.is_relative_to(self._work.root) and file.exists()]
        if not files:
            raise InputError(f"the Application uses no values file in this clone; give it {_spelled(settings)}")
        layers = {file: Document(self._work.load(file)) for file in (defaults, *self._files) if file.exists()}
        changed = {}
        for key, value in settings.items():
            having = [file for file, layer in layers.items() if layer.get(key) is not ABSENT]
            file = next((file for file in reversed(having) if file in files), files[-1])
            # Only null takes away what a lower layer sets.
            if value is ABSENT and having == [file]:
                layers[file].drop(key)
            else:
                layers[file].put(key, None if value is ABSENT else value)
            changed[file] = layers[file].root
        for file, content in changed.items():
            self._work.store(file, content)

    def _values_files(self, source: Source) -> Iterator[Path]:
        refs = {f"${other.ref}" for other in self._app.sources if other.ref}
        for name in self._helm.valueFiles:
            head, _, rest = name.partition("/")
            if "://" in name:
                raise InputError(f"the Application reads values from {name}, which is not in the clone")
            if head in refs or not head:
                file = self._work.inside(rest)
            else:
                file = self._folder / name if source.chart else self._work.inside(self._folder / name)
            if file.is_file():
                yield file
            elif not self._helm.ignoreMissingValueFiles:
                raise InputError(f"the Application's values file {name} is not in the clone")

    def _render(self, trial: Json | None = None) -> list[Json]:
        """Render as Argo CD does. A trial's values beat even the Application's own, to show what a key does."""
        helm, known = self._helm, not self._app.is_redacted
        argv: list[str | Path] = [
            "helm",
            "template",
            self._folder,
            f"--name-template={helm.releaseName or self._app.name}",
        ]
        argv += [f"--namespace={helm.namespace or self._app.namespace or 'default'}", "--include-crds"]
        argv += [f"--kube-version={helm.kubeVersion}"] if helm.kubeVersion else []
        argv += [f"--api-versions={version}" for version in helm.apiVersions]
        argv += [f"--values={file}" for file in self._files]
        for name, values in (("inline", helm.inline_values() if known else None), ("trial", trial)):
            if values:
                (file := self._work.scratch / f"{name}.json").write_bytes(
                    orjson.dumps(values, option=orjson.OPT_NON_STR_KEYS)
                )
                argv.append(f"--values={file}")
        for parameter in helm.parameters if known and trial is None else ():
            value = parameter.value if parameter.value.startswith("{") else parameter.value.replace(",", r"\,")
            argv.append(f"--set{'-string' * parameter.forceString}={parameter.name}={value}")
        return self._work.render(argv)

    def _effective_values(self) -> Json:
        """Return the values as the templates see them, with the subcharts' defaults."""
        probe = self._folder / "templates" / f"{_PROBE}.yaml"
        probe.parent.mkdir(exist_ok=True)
        probe.write_text(
            f"apiVersion: v1\nkind: Probe\nmetadata:\n  name: {_PROBE}\nvalues: {{{{ toJson .Values | toJson }}}}\n"
        )
        try:
            found = next((manifest for manifest in self._render() if manifest["metadata"].get("name") == _PROBE), None)
        finally:
            probe.unlink()
        if found is None:
            raise InputError("the chart's values can't be read: its .helmignore hides new templates")
        values: Json = orjson.loads(found["values"])
        return values

    def _own(self, manifests: list[Json]) -> Json:
        return manifests[self._goal.place_in(manifests, "the chart")]

    def _effects(self, expected: list[Json], rendered: list[Json]) -> set[str]:
        return {effect for effect in side_effects(expected, rendered) - self._noise if "checksum" not in effect}


def _pulled(work: Workspace, source: Source) -> Path:
    """Fetch a chart from its repository with the user's own helm, and so with their credentials."""
    folder, url = work.scratch / f"chart-{len(list(work.scratch.iterdir()))}", source.repoURL
    is_oci = not url.startswith(("http://", "https://"))
    where = (
        ["--", f"oci://{url.removeprefix('oci://')}/{source.chart}"]
        if is_oci
        else [f"--repo={url}", "--", source.chart]
    )
    work.run(["helm", "pull", "--untar", f"--untardir={folder}", f"--version={source.targetRevision}", *where])
    return next(path.parent for path in folder.glob("*/Chart.yaml"))


def _with_dependencies(work: Workspace, folder: Path) -> Path:
    names = [str(needed.get("name")) for needed in work.load(folder / "Chart.yaml").get("dependencies") or ()]
    if not all(any((folder / "charts").glob(f"{name}*")) for name in names):
        work.run(["helm", "dependency", "update" if not (folder / "Chart.lock").exists() else "build", folder])
    return folder


def _with(values: Json, guess: Guess) -> Json:
    result = Document(clone(values))
    for key, value in guess.items():
        result.drop(key) if value is None else result.put(key, value)
    return result.root


def _with_nulls(trial: Json, values: Json) -> Json:
    """Return the values with null for each key that the trial has dropped, which would otherwise come back."""
    result = Document(clone(trial))
    for key, value in _difference(values, trial).items():
        if value is ABSENT:
            result.put(key, None)
    return result.root


def _difference(old: Json, new: Json) -> Guess:
    """Return the keys that differ, with their new values. A list is one value, and so is a map that is gone."""
    after = Document(new)
    return {after.outermost_missing(found.path): found.new for found in diff(old, new, lambda path: None)}


def _parameter_key(name: str) -> paths.Path:
    """Return the key that `--set` with this name writes, down to the first list."""
    parts = name.partition("[")[0].replace("\\.", "\0").split(".")
    return paths.fields(*(part.replace("\0", ".") for part in parts))


def _shown(value: Any) -> str:
    return "null" if value is ABSENT else clip(orjson.dumps(value).decode(), 200)


def _spelled(settings: Guess) -> str:
    return ", ".join(f"{paths.spell(key)}: {_shown(value)}" for key, value in itertools.islice(settings.items(), 10))

"""A kustomize overlay: it gets a patch, or a new value in the `images` or `replicas` that would beat one."""

import itertools
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import jsonpatch

from webhook.argo.sources import Kustomize
from webhook.context.tracked import REPLICAS
from webhook.export import yaml_text
from webhook.export.goal import Goal, side_effects
from webhook.export.images import Image, is_image
from webhook.export.patch import git_patch
from webhook.export.workspace import Workspace
from webhook.fields.document import Document, Json, clone
from webhook.fields.paths import is_keyed, key_of, pointer
from webhook.model.errors import InputError
from webhook.model.record import Change

FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
# A generator ends a name with a hash of the content, so a patch renames the object wherever it is mentioned.
_HASH = re.compile(r"-[2456789bcdfghkmt]{10}$")


def place(goal: Goal, work: Workspace, folder: Path, options: Kustomize) -> list[str]:
    return _Overlay(goal, work, folder, options).place()


class _Overlay:
    def __init__(self, goal: Goal, work: Workspace, folder: Path, options: Kustomize) -> None:
        self._goal, self._work, self._folder, self._options = goal, work, folder, options
        self._file = next(work.inside(folder / name) for name in FILES if (folder / name).exists())
        self._settings = work.load(self._file)
        self._before = self._build()
        name = goal.target.name.removeprefix(options.namePrefix).removesuffix(options.nameSuffix)
        self._index = goal.place_in(self._before, work.name(folder), name)
        self._manifest = self._before[self._index]
        # An overlay's patches run before its own prefix, suffix and hash.
        name = _HASH.sub("", name) if goal.target.kind in ("ConfigMap", "Secret") else name
        self._name = name.removeprefix(self._settings.get("namePrefix") or "").removesuffix(
            self._settings.get("nameSuffix") or ""
        )

    def place(self) -> list[str]:
        self._check_overrides()
        changes = self._goal.unmet(self._manifest)
        if not changes:
            return []
        expected = clone(self._before)
        expected[self._index] = self._goal.reached(self._manifest, changes)
        settings = clone(self._settings)
        rest = [change for change in changes if not self._set_by_transformer(settings, change)]
        failure = ""
        # Other objects may share a transformer's entry, so it is changed only where no patch has the last word.
        for base, patched in ((self._settings, changes), (settings, rest)):
            for patch in self._patches(patched) if patched else [None]:
                self._write(clone(base), patch)
                after = self._build()
                unmet = self._goal.unmet(after[self._index]) if len(after) == len(expected) else changes
                effects = side_effects(expected, self._with_old_name(after))
                if not unmet and (not effects or (base is settings and not any("order" in each for each in effects))):
                    return [f"this also changes {effect}" for effect in sorted(effects)]
                failure = f"not give the live value of {unmet[0].path}" if unmet else f"also change {min(effects)}"
                self._work.undo()
        raise InputError(f"with a patch, {self._work.name(self._folder)} would {failure}")

    def _build(self) -> list[Json]:
        """Build as Argo CD does, which first adds the Application's own settings to the kustomization."""
        program = ["kustomize", "build"] if shutil.which("kustomize") else ["kubectl", "kustomize"]
        options, written, settings = self._options, self._file.read_bytes(), self._work.load(self._file)
        for name, items in (("patches", options.patches), ("components", options.components)):
            settings |= {name: [*(settings.get(name) or ()), *items]} if items else {}
        for name, pairs in (("commonLabels", options.commonLabels), ("commonAnnotations", options.commonAnnotations)):
            settings |= {name: (settings.get(name) or {}) | pairs} if pairs else {}
        self._file.write_text(yaml_text.dumped(settings), "utf-8")
        try:
            return self._work.render([*program, *["--enable-helm"] * ("helmCharts" in settings), self._folder])
        finally:
            self._file.write_bytes(written)

    def _check_overrides(self) -> None:
        """Raise InputError if the Application itself sets a field that is to change."""
        for change in self._goal.changes:
            old = Image.parse(str(Document(self._manifest).get(change.steps))).repository
            overridden = (Image.parse(image.partition("=")[0]).repository for image in self._options.images)
            if is_image(change) and old in overridden:
                raise InputError(
                    f"{change.path} is set by kustomize.images in the Application; make it {change.new} there"
                )
            if change.steps == REPLICAS and any(
                entry.get("name") in (self._name, self._manifest["metadata"]["name"])
                for entry in self._options.replicas
            ):
                raise InputError(
                    f"{change.path} is set by kustomize.replicas in the Application; make it {change.new} there"
                )

    def _set_by_transformer(self, settings: Json, change: Change) -> bool:
        """Change the entry of `images` or `replicas` that gives this field, if there is one."""
        old = Document(self._manifest).get(change.steps)
        for entry in settings.get("replicas") or () if change.steps == REPLICAS and change.sets_value else ():
            if entry.get("count") == old and self._name.endswith(entry.get("name", "")):
                entry["count"] = change.new
                return True
        for entry in settings.get("images") or () if is_image(change) else ():
            if entry.get("newName", entry.get("name")) == Image.parse(str(old)).repository:
                image = Image.parse(change.new)
                name = "" if image.repository == entry.get("name") and "newName" not in entry else image.repository
                for key, value in (("newName", name), ("newTag", image.tag), ("digest", image.digest)):
                    entry.update({key: value}) if value else entry.pop(key, None)
                return True
        return False

    def _patches(self, changes: list[Change]) -> Iterator[Json | list[Json]]:
        """Yield a merge patch, which reads best, and then a JSON patch, which leaves the order of lists alone."""
        merge, _ = git_patch(self._goal.target, changes, Document(self._manifest))
        yield merge | {
            "metadata": {key: value for key, value in merge["metadata"].items() if key != "namespace"}
            | {"name": self._name}
        }
        document, guards = Document(self._manifest), Json()
        for change in changes:
            for depth, step in enumerate(change.steps[: document.descend(change.steps)[0]], 1):
                if is_keyed(step):
                    # A JSON patch goes by position, so it must fail if the base moves the item.
                    where, item = document.locate(change.steps[:depth]), document.get(change.steps[:depth])
                    guards |= {pointer([*where, key]): item[key] for key in key_of(step) if key in item}
        operations = jsonpatch.make_patch(self._manifest, self._goal.reached(self._manifest, changes)).patch
        yield [{"op": "test", "path": path, "value": value} for path, value in guards.items()] + operations

    def _write(self, settings: Json, patch: Json | list[Json] | None) -> None:
        if patch is not None:
            target, stem = (
                self._goal.target,
                re.sub(r"[^a-z0-9.]+", "-", f"{self._goal.target.kind}-{self._name}".lower()),
            )
            names = (f"{stem}-patch{number if number > 1 else ''}.yaml" for number in itertools.count(1))
            name = next(name for name in names if not (self._folder / name).exists())
            self._work.write(self._folder / name, yaml_text.dumped(patch))
            selector = {"group": target.group} if target.group else {}
            selector |= {"kind": target.kind, "name": self._name.replace(".", r"\.")}
            twins = [
                each
                for each in self._before
                if (each["kind"], each["metadata"].get("name")) == (target.kind, self._manifest["metadata"]["name"])
            ]
            selector |= {"namespace": target.namespace} if len(twins) > 1 else {}
            settings["patches"] = [*(settings.get("patches") or ()), {"path": name, "target": selector}]
        self._work.store(self._file, settings)

    def _with_old_name(self, manifests: list[Json]) -> list[Json]:
        old, new = self._manifest["metadata"]["name"], manifests[self._index]["metadata"]["name"]
        if old == new or not _HASH.search(new):
            return manifests
        return yaml_text.documents(yaml_text.dumped(manifests).replace(new, old), "the build")[0]  # type: ignore[no-any-return]

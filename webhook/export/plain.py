"""A folder of plain YAML or JSON."""

import json
import re
from pathlib import Path
from typing import Any

from wcmatch import fnmatch

from webhook.argo.sources import Directory
from webhook.export import yaml_text
from webhook.export.goal import Goal
from webhook.export.workspace import Workspace, manifests_in
from webhook.model.errors import InputError

_SUFFIXES = (".yaml", ".yml", ".json")


def place(goal: Goal, work: Workspace, folder: Path, options: Directory) -> list[str]:
    """Edit the object's manifest where it stands."""
    files = {
        file: _documents(work, file) for file in _files(work, folder, options) if goal.target.name in work.read(file)
    }
    owned = [
        (file, index, manifest)
        for file, documents in files.items()
        for index, document in enumerate(documents)
        for manifest in manifests_in([document])
    ]
    file, index, manifest = owned[goal.place_in([manifest for *_, manifest in owned], work.name(folder))]
    if not goal.unmet(manifest):
        return []
    reached = goal.reached(manifest)
    manifest.clear()
    manifest.update(reached)
    if file.suffix == ".json":
        work.write(file, _as_json(files[file][0], work.read(file)))
    else:
        work.store(file, files[file][index], index)
    written = manifests_in(_documents(work, file))
    if unmet := goal.unmet(written[goal.place_in(written, work.name(file))]):
        raise InputError(f"{work.name(file)} would not give the live value of {unmet[0].path}")
    return []


def _files(work: Workspace, folder: Path, options: Directory) -> list[Path]:
    def matches(file: Path, pattern: str) -> bool:
        return fnmatch.fnmatch(str(file.relative_to(folder)), pattern, flags=fnmatch.BRACE | fnmatch.DOTMATCH)

    found = (
        file
        for file in sorted(folder.rglob("*") if options.recurse else folder.iterdir())
        if file.suffix in _SUFFIXES and file.is_file() and matches(file, options.include or "*")
    )
    return list(
        dict.fromkeys(work.inside(file) for file in found if not (options.exclude and matches(file, options.exclude)))
    )


def _documents(work: Workspace, file: Path) -> list[Any]:
    if file.suffix != ".json":
        return yaml_text.documents(work.read(file), work.name(file))
    try:
        return [json.loads(file.read_bytes())]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{work.name(file)} is no JSON: {error}") from None


def _as_json(value: Any, like: str) -> str:
    """Write a value with the indentation, line ends, start and end that the file has."""
    indent = re.search(r"\n([ \t]+)\S", like)
    text = json.dumps(value, indent=indent[1] if indent else None, ensure_ascii=like.isascii() and "\\u" in like)
    return like[: like.index("{")] + text.replace("\n", "\r\n" if "\r\n" in like else "\n") + like[len(like.rstrip()) :]

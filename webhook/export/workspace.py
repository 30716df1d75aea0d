"""A scratch copy of the user's clone. The clone itself is written only once the result has been checked."""

import difflib
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from webhook.export import yaml_text
from webhook.fields.document import Json
from webhook.model.errors import InputError
from webhook.model.text import clip

_RENDER_SECONDS = 120


class Workspace:
    def __init__(self, clone: Path, scratch: Path) -> None:
        self._clone, self.scratch, self.root = clone, scratch, scratch / "clone"
        shutil.copytree(clone, self.root, symlinks=True, ignore=_not_source)
        # What each written file held at first, or None if it is new.
        self._originals: dict[Path, str | None] = {}

    def inside(self, path: Path | str) -> Path:
        """Return the real place of a path in the copy. One that leads out of it is refused."""
        real = (self.root / path).resolve()
        if not real.is_relative_to(self.root):
            raise InputError(f"{str(path).removeprefix(f'{self.root}/')} lies outside the clone")
        return real

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.root)) if path.is_relative_to(self.root) else path.name

    def read(self, path: Path) -> str:
        try:
            return path.read_bytes().decode()
        except UnicodeDecodeError:
            raise InputError(f"{self.name(path)} is not UTF-8") from None

    def load(self, path: Path) -> Json:
        """Return the map in a YAML file that holds one, such as a values file."""
        found = [value for value in yaml_text.documents(self.read(path), self.name(path)) if value is not None]
        if len(found) > 1 or not all(isinstance(value, dict) for value in found):
            raise InputError(f"{self.name(path)} holds something else than one map")
        return found[0] if found else {}

    def write(self, path: Path, text: str) -> None:
        path = self.inside(path)
        self._originals.setdefault(path, self.read(path) if path.exists() else None)
        path.write_bytes(text.encode())

    def store(self, path: Path, value: Any, index: int = 0) -> None:
        """Give one document of a YAML file a new value."""
        self.write(path, yaml_text.rewritten(self.read(path), index, value, self.name(path)))

    def undo(self) -> None:
        for path, text in self._originals.items():
            path.unlink() if text is None else path.write_bytes(text.encode())
        self._originals.clear()

    def diff(self) -> Iterator[str]:
        for path, original in self._originals.items():
            before = "/dev/null" if original is None else f"a/{self.name(path)}"
            old, new = (original or "").splitlines(), self.read(path).splitlines()
            yield from difflib.unified_diff(old, new, before, f"b/{self.name(path)}", lineterm="")

    def save(self) -> None:
        """Write the changed files into the clone, unless somebody has changed one there in the meantime."""
        places = {path: self._clone / self.name(path) for path in self._originals}
        for path, place in places.items():
            if (self.read(place) if place.exists() else None) != self._originals[path]:
                raise InputError(f"{place} changed while it was being checked; run the command again")
        for path, place in places.items():
            with click.open_file(str(place), "wb", atomic=True) as stream:
                stream.write(path.read_bytes())

    def run(self, argv: Sequence[str | Path]) -> str:
        """Return what one of the user's programs prints."""
        try:
            done = subprocess.run(argv, capture_output=True, stdin=subprocess.DEVNULL, timeout=_RENDER_SECONDS)
        except FileNotFoundError:
            raise InputError(f"{argv[0]} is not on PATH, and the result can't be checked without it") from None
        except subprocess.TimeoutExpired:
            raise InputError(f"{argv[0]} took more than {_RENDER_SECONDS} seconds") from None
        if done.returncode:
            told = " ".join(done.stderr.decode(errors="replace").replace(f"{self.root}/", "").split())
            raise InputError(f"{argv[0]} {argv[1]} failed: {clip(told, 500)}")
        return done.stdout.decode()

    def render(self, argv: Sequence[str | Path]) -> list[Json]:
        return manifests_in(yaml_text.documents(self.run(argv), f"the output of {argv[0]}"))


def manifests_in(documents: list[Any]) -> list[Json]:
    """Return the objects among some documents, and those in lists of objects."""
    found = []
    for value in documents:
        if isinstance(value, dict) and str(value.get("kind")).endswith("List") and isinstance(value.get("items"), list):
            found += manifests_in(value["items"])
        elif isinstance(value, dict) and isinstance(value.get("metadata"), dict):
            found.append(value)
    return found


def _not_source(folder: str, names: list[str]) -> list[str]:
    """Leave out Git's own files, and sockets and pipes, which can't be copied."""
    paths = (Path(folder, name) for name in names)
    return [p.name for p in paths if p.name == ".git" or not (p.is_symlink() or p.is_file() or p.is_dir())]


@contextmanager
def workspace(clone: Path) -> Iterator[Workspace]:
    with TemporaryDirectory(prefix="driftstamp-") as scratch:
        if Path(scratch).resolve().is_relative_to(clone.resolve()):
            raise InputError(f"{clone} holds the folder for temporary files, so it is no clone")
        yield Workspace(clone, Path(scratch).resolve())

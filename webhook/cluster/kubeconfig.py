"""The cluster and user that kubectl would take from some files.

The client library would take the last file's current context, and quotes credentials in its errors.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import yaml
from msgspec import Struct

from webhook.fields.document import Json
from webhook.model.errors import InputError
from webhook.model.yaml_input import load_document

_FILE_KEYS = frozenset({"certificate-authority", "client-certificate", "client-key", "tokenFile"})


class _Context(Struct):
    cluster: str | None = None
    user: str | None = None
    namespace: str | None = None


class _Entry(Struct):
    name: str
    cluster: Json | None = None
    user: Json | None = None
    context: _Context | None = None


class _File(Struct, rename="kebab"):
    current_context: str | None = None
    clusters: list[_Entry] | None = None
    users: list[_Entry] | None = None
    contexts: list[_Entry] | None = None


class Selection(NamedTuple):
    """A context's cluster and user, with empty values left out and the paths of files made absolute."""

    cluster: Json
    user: Json
    namespace: str
    # Where a credential plugin with a relative path is.
    user_folder: Path


_T = TypeVar("_T")


def existing(paths: str) -> list[Path]:
    """Return the files of a list such as KUBECONFIG that are there. One may be a pipe."""
    return [path for part in paths.split(os.pathsep) if part and (path := Path(part).expanduser()).exists()]


def select(paths: list[Path], context_name: str | None) -> Selection:
    """Return what a context names. The first file that has a name, or a current context, wins."""
    files = {path: _read(path) for path in paths}

    def first(section: str, name: str | None) -> tuple[_Entry | None, Path]:
        for path, file in files.items():
            for entry in getattr(file, section) or ():
                if entry.name == name:
                    return entry, path.absolute().parent
        return None, Path()

    name = context_name or next((file.current_context for file in files.values() if file.current_context), None)
    entry, _ = first("contexts", name)
    if entry is None or entry.context is None:
        raise InputError(f"it has no context called {name!r}" if name else "it has no current context; pass --context")
    context = entry.context
    cluster, cluster_folder = first("clusters", context.cluster)
    if not (cluster and cluster.cluster and cluster.cluster.get("server")):
        raise InputError(f"it has no server for the cluster {context.cluster!r}")
    user, user_folder = first("users", context.user)
    return Selection(
        _tidy(cluster.cluster, cluster_folder),
        _tidy(user.user if user else None, user_folder),
        context.namespace or "default",
        user_folder,
    )


def read_as(value: Any, shape: type[_T], place: str) -> _T:
    """Convert a value to `shape`. The error names a place and a type, and never a value."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {error}") from None


def _read(path: Path) -> _File:
    try:
        return read_as(load_document(path.read_bytes()) or {}, _File, path.name)
    except yaml.YAMLError as error:
        # The error quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{path.name} is not YAML" + (f" at line {mark.line + 1}" if mark else "")) from None


def _tidy(fields: Json | None, folder: Path) -> Json:
    given = {name: value for name, value in (fields or {}).items() if value}
    return given | {name: str(folder / given[name]) for name in given.keys() & _FILE_KEYS}

"""Guesses at the Helm values that would make a change, the likeliest first. Only rendering tells which one is right."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from webhook.export import yaml_text
from webhook.export.images import Image, is_image
from webhook.export.patch import redo
from webhook.fields.document import ABSENT, Document, Json, clone
from webhook.fields.paths import Path, fields, is_field, is_keyed, key_of, name_of, spell
from webhook.model.record import Change
from webhook.model.text import shared_start

# The new value of each key that it changes.
Guess = dict[Path, Any]
_Ranked = Iterator[tuple[float, Guess]]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# What charts call a field, where its own name doesn't show it.
_ALSO_CALLED = {
    "env": {"environment", "envvar"},
    "data": {"config", "configuration", "env", "setting", "configmap"},
    "container": {"sidecar"},
    "template": {"pod"},
}
_FILLER = {"extra", "additional", "var", "count", "custom", "spec"}
_MENTION = re.compile(r"\.Values((?:\.\w+)+)")


def mentioned_keys(templates: Iterable[str]) -> set[Path]:
    """Return the keys that templates read, some of which have no default and so are in no values file."""
    return {fields(*found[1:].split(".")) for text in templates for found in _MENTION.findall(text)}


def guesses(change: Change, manifest: Json, wanted: Json, values: Json, mentioned: set[Path]) -> Iterator[Guess]:
    """`manifest` is the object as it renders now, and `wanted` as it should."""
    keys = dict.fromkeys(sorted(mentioned)) | dict(_walk(values, ()))
    old = Document(manifest).get(change.steps)
    context = _words(spell(change.steps), manifest["kind"], manifest["metadata"]["name"])
    context |= {alias for word in context for alias in _ALSO_CALLED.get(word, ())}

    def likelihood(ranked: tuple[float, Guess]) -> float:
        words = _words(*(name_of(step) for key in ranked[1] for step in key)) - _FILLER
        return ranked[0] + len(words & context) - 0.7 * len(words - context)

    found = [*_for_image(change, old, keys), *_by_value(change, old, keys), *_by_name(change, old, wanted, keys)]
    seen = []
    for _, guess in sorted(found, key=likelihood, reverse=True):
        if guess and guess not in seen:
            seen.append(guess)
            yield guess


def _walk(values: Json, path: Path) -> Iterator[tuple[Path, Any]]:
    for name, value in values.items():
        yield (key := path + fields(name)), value
        if isinstance(value, dict):
            yield from _walk(value, key)


def _words(*texts: str) -> set[str]:
    return {word.lower().removesuffix("s") for text in texts for word in _WORD.findall(text)}


def _for_image(change: Change, old: Any, keys: dict[Path, Any]) -> _Ranked:
    if not is_image(change):
        return
    before, after = Image.parse(str(old)), Image.parse(change.new)
    for key, parts in keys.items():
        name = next(
            (name for name in ("repository", "image", "name") if isinstance(parts, dict) and parts.get(name)), ""
        )
        if not name or not isinstance(parts[name], str) or not before.repository.endswith(parts[name]):
            continue
        new = {"tag": after.tag} if after.tag != before.tag else {}
        new |= {"digest": after.digest} if after.digest != before.digest else {}
        if after.repository != before.repository:
            registry = before.repository.removesuffix(parts[name])
            host, _, rest = after.repository.partition("/")
            is_elsewhere = not after.repository.startswith(registry)
            new |= {"registry": host, name: rest} if is_elsewhere else {name: after.repository.removeprefix(registry)}
        yield 5, {key + fields(part): value for part, value in new.items()}


def _by_value(change: Change, old: Any, keys: dict[Path, Any]) -> _Ranked:
    """Yield the keys whose value is the field's, or the part of it that changes."""
    new = change.new
    if old is ABSENT or isinstance(new, dict | list) or not change.sets_value:
        return
    start = shared_start(old, new) if isinstance(old, str) and isinstance(new, str) else None
    for key, value in keys.items():
        text = str(value).lower() if isinstance(value, bool) else str(value).strip()
        if value is None or isinstance(value, dict | list) or not text:
            continue
        if text == (str(old).lower() if isinstance(old, bool) else str(old).strip()):
            yield from ((3, {key: typed}) for typed in _like(value, new))
        elif start is not None and (at := old.find(text, max(start - len(text), 0), start + len(text))) >= 0:
            after = old[at + len(text) :]
            if new.endswith(after) and len(new) >= at + len(after):
                yield from ((2, {key: typed}) for typed in _like(value, new[at : len(new) - len(after)]))


def _like(example: Any, value: Any) -> list[Any]:
    """Return a value in the type that the key has, if it can be, and as it is."""
    if isinstance(example, bool) and value in ("true", "false"):
        return [value == "true", value]
    return [int(value), value] if type(example) is int and isinstance(value, str) and value.isdecimal() else [value]


def _by_name(change: Change, old: Any, wanted: Json, keys: dict[Path, Any]) -> _Ranked:
    """Yield the keys that are named like the field, or like a map or list that holds it."""
    last_words = {key: _words(name_of(key[-1])) - {"count"} for key in keys}
    for depth, step in enumerate(change.steps, 1):
        words, below = _words(name_of(step)), change.steps[depth:]
        if not is_field(step) or words <= {"spec", "template", "metadata"}:
            continue
        aliases = {alias for word in words for alias in _ALSO_CALLED.get(word, ())}
        for key, value in keys.items():
            has_field = bool(below) and isinstance(value, dict) and name_of(below[0]) in value and step == "f:data"
            if words <= last_words[key] or aliases & last_words[key] or has_field:
                shapes = _holding(change, below, value) if below else _being(change, old, value)
                whole = Document(wanted).get(change.steps[:depth])
                yield from ((1 + has_field, {key: shape}) for shape in shapes)
                # Some charts fall back on a preset while the key is empty.
                if below and not value and isinstance(whole, dict) and is_field(below[0]):
                    yield 0, {key: whole}


def _being(change: Change, old: Any, value: Any) -> Iterator[Any]:
    """Yield what a key that stands for the field itself could be set to."""
    if change.op == "remove":
        yield None
    elif change.sets_value and (not value or isinstance(value, dict | list) == isinstance(change.new, dict | list)):
        known = [] if old is ABSENT or old is None else old
        if isinstance(change.new, list) and isinstance(known, list) and change.new[: len(known)] == known:
            added = change.new[len(known) :]
            if isinstance(value, list) or not value:
                yield [*(value or ()), *added]
            if isinstance(value, dict) and all(str(flag).startswith("--") for flag in added):
                yield value | dict(flag[2:].partition("=")[::2] for flag in added)
        yield change.new


def _holding(change: Change, below: Path, value: Any) -> Iterator[Any]:
    """Yield what a key that stands for a map or list around the field could be set to."""
    shape = dict if is_field(below[0]) else list
    if isinstance(value, shape) or not value:
        document, root = Document({"key": clone(value or shape())}), fields("key")
        redo(document, replace(change, path=spell(root + below)))
        yield document.root.get("key")
        if isinstance(value, str):
            yield yaml_text.dumped(document.root.get("key"))
    # Variables are often a map from name to value.
    if is_keyed(below[0]) and (name := key_of(below[0]).get("name")) and (isinstance(value, dict) or value is None):
        rest = {key: each for key, each in (value or {}).items() if key != name}
        if change.op == "remove":
            yield rest
        elif below[1:] == fields("value"):
            yield (value or {}) | {name: change.new}
        elif isinstance(change.new, dict) and not below[1:]:
            body = {key: each for key, each in change.new.items() if key != "name"}
            yield from (rest | {name: form} for form in (body.get("value", body), body))

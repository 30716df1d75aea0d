"""Changing a YAML file's values and nothing else: its comments, order, quotes and indentation stay as they are."""

import json
import re
import textwrap
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import orjson
import yaml
from yaml import CollectionNode, MappingNode, Node, ScalarNode, SequenceNode

from webhook.fields.document import same
from webhook.model.errors import InputError
from webhook.model.yaml_input import load_documents

# Go's parser takes these for booleans and numbers, although Python's takes some for text.
_NO_TEXT_IN_GO = re.compile(r"[yn]|[-+]?(?:[0-9_.]+(?:e[-+]?[0-9]+)?|0[box][0-9a-f_]+)", re.IGNORECASE)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def _represent_text(dumper: yaml.SafeDumper, text: str) -> ScalarNode:
    style = "|" if "\n" in text else '"' if _NO_TEXT_IN_GO.fullmatch(text) else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def documents(text: str, name: str) -> list[Any]:
    try:
        return load_documents(text)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{name} is no YAML: {' '.join(str(error).split())[:200]}") from None


def dumped(value: Any, *, flow: bool = False) -> str:
    text = yaml.dump(value, Dumper=_Dumper, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=2**30)
    return text.removesuffix("...\n")


def rewritten(text: str, index: int, value: Any, name: str) -> str:
    """Return the text in which one document has this value."""
    lines = text.replace("\r\n", "\n")
    lines += "\n" * bool(lines and not lines.endswith("\n"))
    wanted = documents(lines, name) or [None]
    if wanted[index] is None:
        lines += dumped(value)
    else:
        # Only this parser's marks count characters, and it takes no tabs.
        node = list(yaml.compose_all(lines.replace("\t", " "), yaml.SafeLoader))[index]
        for edit in sorted(_Editor(lines).edits(node, wanted[index], value, 0), key=lambda edit: edit[:2])[::-1]:
            lines = lines[: edit.start] + edit.text + lines[edit.end :]
    wanted[index] = value
    try:
        is_right = same(documents(lines, name), wanted)
    except InputError:
        is_right = False
    if not is_right:
        raise InputError(
            f"{name} can't be edited in place: the field is shared through an anchor, or laid out unusually"
        )
    return lines.replace("\n", "\r\n") if "\r\n" in text else lines


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text

    def edits(self, node: Node, old: Any, new: Any, column: int) -> Iterator[_Edit]:
        """Yield what turns the node's value into `new`. `column` is that of the key or dash that it belongs to."""
        if same(old, new):
            return
        is_block = isinstance(node, CollectionNode) and not node.flow_style and type(old) is type(new) and new
        if is_block and isinstance(node, MappingNode) and self._keeps_first_line(node, new):
            yield from self._in_map(node, old, new)
        elif is_block and isinstance(node, SequenceNode):
            yield from self._in_list(node, old, new)
        elif isinstance(node, CollectionNode) and node.flow_style and _only_grows(old, new):
            yield from self._in_flow(node, old, new)
        else:
            yield from self._whole(node, old, new, column)

    def _in_map(self, node: MappingNode, old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Edit]:
        column, written = node.value[0][0].start_mark.column, set()
        for key, child in node.value:
            written.add(key.value)
            if key.value in new:
                yield from self.edits(child, old[key.value], new[key.value], column)
            elif key.value in old:
                yield _Edit(self._line_start(key.start_mark.index), self._after(child), "")
        if added := {
            key: value for key, value in new.items() if key not in written and not same(value, old.get(key, ...))
        }:
            yield self._lines_at(self._after(node), added, column)

    def _in_list(self, node: SequenceNode, old: list[Any], new: list[Any]) -> Iterator[_Edit]:
        starts = [self._line_start(self._text.rindex("-", 0, item.start_mark.index)) for item in node.value]
        column = self._text.index("-", starts[0]) - starts[0]
        for _, first, last, new_first, new_last in SequenceMatcher(None, _names(old), _names(new), False).get_opcodes():
            paired = min(last - first, new_last - new_first)
            for offset in range(paired):
                yield from self.edits(node.value[first + offset], old[first + offset], new[new_first + offset], column)
            for index in range(first + paired, last):
                yield _Edit(starts[index], self._after(node.value[index]), "")
            if added := new[new_first + paired : new_last]:
                yield self._lines_at(self._after(node.value[last - 1]) if last else starts[0], added, column)

    def _in_flow(self, node: Node, old: Any, new: Any) -> Iterator[_Edit]:
        if same(old, new):
            return
        if not (isinstance(node, CollectionNode) and _only_grows(old, new)):
            yield _Edit(node.start_mark.index, node.end_mark.index, orjson.dumps(new).decode())
            return
        is_map = isinstance(node, MappingNode)
        children = [(key.value, child) for key, child in node.value] if is_map else list(enumerate(node.value))
        for slot, child in children:
            yield from self._in_flow(child, old[slot], new[slot]) if not is_map or slot in old else ()
        if added := {key: value for key, value in new.items() if key not in old} if is_map else new[len(old) :]:
            end = children[-1][1].end_mark.index
            yield _Edit(end, end, ", " + json.dumps(added, ensure_ascii=False)[1:-1])

    def _whole(self, node: Node, old: Any, new: Any, column: int) -> Iterator[_Edit]:
        start, end = node.start_mark.index, self._end(node)
        before = len(self._text[:start].rstrip())
        if isinstance(new, dict | list) and new and not (isinstance(node, CollectionNode) and node.flow_style and old):
            if self._text[before - 1 : before] == "-":
                yield _Edit(start, end, textwrap.indent(dumped(new), " " * (column + 2)).strip())
            else:
                # It moves to lines of its own, below any comment that follows the key.
                yield _Edit(before, end, "")
                yield self._lines_at(self._after(node), new, column + 2)
        elif isinstance(new, str) and "\n" in new:
            header, _, body = dumped(new).partition("\n")
            first = self._text[start:end].split("\n")[1:2]
            depth = (
                len(first[0]) - len(first[0].lstrip()) - 2 if first and first[0].strip() and header == "|" else column
            )
            header += "".join(re.findall(r"^[|>]\S*(\s+#.*)", self._text[start:end].partition("\n")[0]))
            block = f"{header}\n{textwrap.indent(body, ' ' * max(depth, column))}".removesuffix("\n")
            yield _Edit(before, self._after(node) - 1, " " + block)
        else:
            is_on_own_line = (
                "\n" in self._text[before:start] and "#" not in self._text[self._line_start(before) : before]
            )
            is_detached = start == end or is_on_own_line
            yield _Edit(before if is_detached else start, end, " " * is_detached + _inline(node, new))

    def _lines_at(self, position: int, value: Any, column: int) -> _Edit:
        return _Edit(position, position, textwrap.indent(dumped(value), " " * column))

    def _keeps_first_line(self, node: MappingNode, new: dict[str, Any]) -> bool:
        """Tell whether whole lines can be taken out. The first key of a list's item shares its line with the dash."""
        key = node.value[0][0]
        before = self._text[self._line_start(key.start_mark.index) : key.start_mark.index]
        return key.value in new or key.value == "<<" or not before.strip()

    def _end(self, node: Node) -> int:
        """Return where the node's own text ends. The parser's mark lies past the comments and blank lines below it."""
        while isinstance(node, CollectionNode) and not node.flow_style:
            key, node = node.value[-1] if isinstance(node, MappingNode) else (None, node.value[-1])
            # An alias has the marks of its anchor.
            node = key if key and node.start_mark.index < key.start_mark.index else node
        start: int = node.start_mark.index
        return start + len(self._text[start : node.end_mark.index].rstrip())

    def _after(self, node: Node) -> int:
        return self._text.index("\n", self._end(node)) + 1

    def _line_start(self, index: int) -> int:
        return self._text.rfind("\n", 0, index) + 1


def _only_grows(old: Any, new: Any) -> bool:
    """Tell whether a map or list that has something keeps all its keys or places."""
    if type(old) is not type(new) or not old:
        return False
    return old.keys() <= new.keys() if isinstance(old, dict) else len(old) <= len(new)


def _names(items: list[Any]) -> list[bytes]:
    """Return what tells a list's items apart, so that one that changes is still found."""
    named = (item.get("name", item) if isinstance(item, dict) else item for item in items)
    return [orjson.dumps(name, option=orjson.OPT_SORT_KEYS) for name in named]


def _inline(node: Node, value: Any) -> str:
    style = node.style if isinstance(node, ScalarNode) and isinstance(value, str) else None
    if style in ('"', "'"):
        return yaml.dump(value, default_style=style, allow_unicode=True, width=2**30).strip()
    return dumped(value, flow=isinstance(value, dict | list)).strip()

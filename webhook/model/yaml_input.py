"""Reading YAML as Kubernetes' tools do, within limits: a few bytes could otherwise fill the stack or the memory."""

from collections.abc import Iterable
from typing import Any, AnyStr

import yaml
from yaml.nodes import MappingNode, ScalarNode

from webhook.model.limits import CUT_AT, TOO_DEEP

# What a file's aliases may add: this many times its size, and this many characters besides.
_ALIAS_FACTOR, _ALIAS_ALLOWANCE = 4, 1_000_000


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: MappingNode, deep: bool = False) -> Any:
        """Keys are text, as in JSON."""
        self.flatten_mapping(node)
        for key, _ in node.value:
            if isinstance(key, ScalarNode):
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


# Dates and a bare `=` stay text too.
for _tag in ("timestamp", "value"):
    yaml.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value, _Loader)


def load_documents(text: AnyStr) -> list[Any]:
    """Return the documents in a text. Raise YAMLError for whatever is wrong with it."""
    try:
        return list(yaml.load_all(checked(text), _Loader))
    except (KeyError, ValueError):
        raise yaml.YAMLError("a value is not of the type that its tag names") from None


def load_document(text: AnyStr) -> Any:
    """Return the first document, which is all that Go's libraries read, or None."""
    return next(iter(load_documents(text)), None)


def checked(text: AnyStr) -> AnyStr:
    """Return the text, unless loading it would overflow the stack or its aliases would fill the memory."""
    try:
        _measure(yaml.parse(text, yaml.CSafeLoader), _ALIAS_FACTOR * len(text) + _ALIAS_ALLOWANCE)
    except (yaml.MarkedYAMLError, yaml.reader.ReaderError) as error:
        # Newer releases of libyaml have a limit of their own. The loader that comes next words any other error.
        if "maximum nesting" in str(error):
            raise yaml.YAMLError(f"it {TOO_DEEP}") from None
    return text


def _measure(events: Iterable[yaml.Event], most: int) -> None:
    """Add up the characters that a document has once its aliases are written out."""
    # For each open collection, the size as it began and its anchor.
    opened: list[tuple[int, str | None]] = []
    sizes: dict[str | None, int] = {}
    size = 0
    for event in events:
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((size, event.anchor))
            # Until it is closed, an alias of it would have no end.
            sizes[event.anchor] = most
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            before, anchor = opened.pop()
            sizes[anchor] = size - before
        if size > most:
            raise yaml.YAMLError(f"its aliases expand to more than {_ALIAS_FACTOR} times its size")
        if len(opened) > CUT_AT:
            raise yaml.YAMLError(f"it {TOO_DEEP}")

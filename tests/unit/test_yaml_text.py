"""Editing YAML in place: only the changed values' own text changes."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from webhook.export.yaml_text import documents, rewritten
from webhook.fields.document import ABSENT, Document
from webhook.fields.paths import parse
from webhook.model.errors import InputError

ROWS = {
    "a value keeps its quotes and comment": ("a: 'x'  # why\nb: 1\n", "a", "y z", "a: 'y z'  # why\nb: 1\n"),
    "text that would be read as a number": ("a: x\n", "a", "1e3", 'a: "1e3"\n'),
    "a key goes before the next one's comment": (
        "a:\n    b: 1\n\n# c\nc: 2\n", "a.d", 3, "a:\n    b: 1\n    d: 3\n\n# c\nc: 2\n",
    ),
    "an empty map is filled": ("a: {}  # none\n  # b: 1\n", "a.b", 2, "a:  # none\n  b: 2\n  # b: 1\n"),
    "a key without a value": ("a:\nb: 1\n", "a", "x", "a: x\nb: 1\n"),
    "an item joins a list that is not indented": (
        "e:\n- name: A # a\nf: 1\n", "e[name=B]", {"name": "B"}, "e:\n- name: A # a\n- name: B\nf: 1\n",
    ),
    "a removal": ("e:\n  - name: A\n    v: 1\n  # b\n  - name: B\n", "e[name=A]", ABSENT, "e:\n  # b\n  - name: B\n"),
    "the last key goes": ("a:\n  b: 1\nc: 2\n", "a.b", ABSENT, "a: {}\nc: 2\n"),
    "a flow list": ("a: [1, 2] # two\n", "a", [1, 3], "a: [1, 3] # two\n"),
    "a flow list with comments": ('a: [\n  "x", # why\n]\n', "a", ["x", "y"], 'a: [\n  "x", "y", # why\n]\n'),
    "a number for Go alone": ("a: x\n", "a", "1e-3", 'a: "1e-3"\n'),
    "a block's comment": ("a: | # why\n  x\n", "a", "y\n", "a: | # why\n  y\n"),
    "after an alias": ("a: &a\n  x: 1\nb:\n  c: *a\n", "b.d", 1, "a: &a\n  x: 1\nb:\n  c: *a\n  d: 1\n"),
    "a tab": ("a: 1\t# why\n", "a", 2, "a: 2\t# why\n"),
    "a line in a block": ("a: |\n    x\n    y\n\nb: 1\n", "a", "x\nz\n", "a: |\n    x\n    z\n\nb: 1\n"),
    "Windows": ("\ufeffa: 1\r\nb: é", "c", 2, "\ufeffa: 1\r\nb: é\r\nc: 2\r\n"),
    "only comments": ("# none\n", "a", 1, "# none\na: 1\n"),
    "a merged map": ("a: &a\n  x: 1\nb:\n  <<: *a\n  y: 1\n", "b.y", 2, "a: &a\n  x: 1\nb:\n  <<: *a\n  y: 2\n"),
}  # fmt: skip


def edited(text, path, value):
    document = Document(json.loads(json.dumps(yaml.load(text, yaml.CSafeLoader))) or {})
    document.drop(parse(path)) if value is ABSENT else document.put(parse(path), value)
    return rewritten(text, 0, document.root, "the file")


@pytest.mark.parametrize("name", ROWS)
def test_an_edit(name):
    *arguments, expected = ROWS[name]
    assert edited(*arguments) == expected


def test_a_value_that_another_field_shares_is_refused():
    with pytest.raises(InputError, match="shared through an anchor"):
        rewritten("a: &x 1\nb: *x\n", 0, {"a": 2, "b": 1}, "the file")


_SCALARS = st.sampled_from([None, True, 1, "a", "", "1", "no", "a: b", "x\ny\n", "x\ny", "- é", "2027-01-02"])
_MAPS = st.dictionaries(
    st.sampled_from(["a", "b", "name"]),
    st.recursive(
        _SCALARS,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "name"]), inner),
        max_leaves=6,
    ),
    min_size=1,
)


@given(_MAPS, _MAPS)
def test_any_value_becomes_any_other_and_the_next_document_stays(old, new):
    text = "# top\n" + yaml.safe_dump(old) + "---\nnext: 1 # stays\n"
    result = rewritten(text, 0, new, "the file")
    assert documents(result, "the result") == [new, {"next": 1}]
    assert result.startswith("# top\n") and result.endswith("---\nnext: 1 # stays\n")

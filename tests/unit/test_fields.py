import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit import strategies
from tests.unit.reviews import list_keys
from webhook.fields import patterns
from webhook.fields.diff import diff
from webhook.fields.document import ABSENT, Document, clone
from webhook.fields.paths import PathError, parse, spell
from webhook.fields.sets import FieldSet


def members(fields, prefix=()):
    for step, child in fields.items():
        if child:
            yield from members(child, (*prefix, step))
        else:
            yield prefix if step == "." else (*prefix, step)


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("spec.containers[name=app].image", ("f:spec", "f:containers", 'k:{"name":"app"}', "f:image")),
        ('metadata.labels["a.b/c"]', ("f:metadata", "f:labels", "f:a.b/c")),
        ("ports[port=80,protocol=TCP]", ("f:ports", 'k:{"port":80,"protocol":"TCP"}')),
        ('env[name="80"]', ("f:env", 'k:{"name":"80"}')),
        ('env[name="a<b"]', ("f:env", 'k:{"name":"a\\u003cb"}')),
        ("finalizers[=example.com/keep]", ("f:finalizers", 'v:"example.com/keep"')),
    ],
)
def test_spelling(text, steps):
    assert (parse(text), spell(steps)) == (steps, text)


@pytest.mark.parametrize(
    "text", ["", ".spec", "spec.", "a..b", "a[0]", "a[", 'a["b]', "a[*]", "a.*", "a b", 'a["\\x"]']
)
def test_bad_paths(text):
    with pytest.raises(PathError, match="not a path"):
        parse(text)


@given(strategies.paths)
def test_paths_round_trip(path):
    assert parse(spell(path)) == path


@given(st.text('ab.[]="\\,*1-u', max_size=14) | st.text(max_size=8))
def test_any_text_is_a_path_or_a_path_error(text):
    try:
        path = parse(text)
    except PathError:
        return
    assert parse(spell(path)) == path


@given(
    st.sets(st.lists(st.sampled_from(["f:a", "f:b", 'k:{"n":1}']), min_size=1, max_size=4).map(tuple), max_size=8),
    st.data(),
)
def test_field_sets_round_trip_and_split(paths, data):
    fields = FieldSet.of(*paths)
    assert set(members(fields.tree)) == paths
    cut = data.draw(st.sampled_from([*sorted(paths), ("f:c",)]))
    untouched = clone(fields.tree)
    rest, taken = fields.split(cut)
    assert not rest.reaches(cut)
    assert (rest | taken).tree == fields.tree == untouched


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"a": 1}, {"a": True}, [("a", 1, True)]),
        ({"a": {"b": [0]}}, {"a": {"b": [False]}}, [("a.b", [0], [False])]),
        ({"a": None}, {}, [("a", None, ABSENT)]),
        ({}, {"a": {}}, [("a", ABSENT, {})]),
        ({}, {"a": {"b": 1, "c": 2}}, [("a.b", ABSENT, 1), ("a.c", ABSENT, 2)]),
        ({"a": {"b": 1}}, {"a": 1}, [("a", {"b": 1}, 1)]),
        (
            {"items": [{"name": "a"}]},
            {"items": [{"name": "b"}, {"name": "a"}]},
            [("items[name=b]", ABSENT, {"name": "b"})],
        ),
        ({"items": [{"name": "a"}]}, {"items": [{"name": "a"}] * 2}, [("items", [{"name": "a"}], [{"name": "a"}] * 2)]),
    ],
)
def test_diff(old, new, expected):
    assert [(spell(found.path), found.old, found.new) for found in diff(old, new, list_keys)] == expected


@given(strategies.specs, strategies.specs)
def test_a_diff_leads_from_old_to_new(old, new):
    document = Document(clone(old))
    for found in diff(old, new, list_keys):
        if found.new is ABSENT:
            document.drop(found.path)
        elif not found.reordered:
            document.put(found.path, found.new)
    # Order, and maps left empty by a removal, are all that may remain.
    left = [found for found in diff(document.root, new, list_keys) if not found.reordered]
    assert all(found.old in ({}, []) and found.new is ABSENT for found in left)


def test_a_manifest_may_leave_out_the_default_protocol():
    manifest = Document({"ports": [{"port": 53}]})
    assert manifest.get(parse("ports[port=53,protocol=TCP]")) == {"port": 53}
    assert manifest.get(parse("ports[port=53,protocol=UDP]")) is ABSENT


def test_patterns_reach_into_values_and_blank_them():
    pattern = parse("containers[*].env[*].value", wildcards=True)
    container = {"name": "app", "env": [{"name": "A", "value": "s3cret"}]}
    assert patterns.reaches([pattern], parse("containers[name=app]"), container)
    assert not patterns.reaches([pattern], parse("containers[name=app]"), {"name": "app"})
    assert patterns.blank(pattern, {"containers": [container]}, {"name"})["containers"][0]["env"] == [
        {"name": "A", "value": ""}
    ]
    assert container["env"][0]["value"] == "s3cret"

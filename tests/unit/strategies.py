from hypothesis import strategies as st

from webhook.fields.paths import key_step, member_step

names = st.sampled_from(["a", "b", "c", "x.y/z", "", "~", "é"])
scalars = st.sampled_from([None, True, 1, 0, 1.5, "", "1", "text", '"<&>'])


def _containers(children):
    items = st.dictionaries(st.sampled_from("pqr"), st.dictionaries(names, children, max_size=2), max_size=3)
    keyed = items.map(lambda found: [item | {"name": name} for name, item in found.items()])
    return (
        st.dictionaries(names, children, max_size=3)
        | st.lists(scalars, max_size=2)
        | st.fixed_dictionaries({"items": keyed})
    )


values = st.recursive(scalars, _containers, max_leaves=8)
specs = st.dictionaries(names, values, max_size=3).map(lambda spec: spec | {"fixed": 1})

key_values = st.text(max_size=6) | st.integers(-9, 99999) | st.booleans()
steps = (
    st.text(max_size=6).map("f:".__add__)
    | st.dictionaries(st.text(max_size=4), key_values, min_size=1, max_size=2).map(key_step)
    | key_values.map(member_step)
)
paths = st.lists(steps, min_size=1, max_size=5).map(tuple)
any_json = st.recursive(
    scalars | st.text(max_size=8),
    lambda children: (
        st.lists(children, max_size=3) | st.dictionaries(st.text(max_size=4) | steps, children, max_size=3)
    ),
    max_leaves=6,
)

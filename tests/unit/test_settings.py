import pytest

from webhook.model.errors import InputError
from webhook.model.settings import Settings, load_settings, parse_settings

CLEAN = (
    "defaultMode: off\nargocd:\n  version: 3.10\nhistory:\n  maxCount: 5\nroutine:\n  - {group: '', paths: [data.a]}\n"
)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n# comment\n{CLEAN}block:\n  # maxUnlock: 1h\nsensitive:\ntls: null\n---\n".encode(),
        CLEAN.replace("5", '"5"').encode(),
    ],
    ids=["crlf", "bom", "utf-16", "empty-sections", "quoted"],
)
def test_files_as_people_save_them(content):
    settings = parse_settings(content, "test")
    assert settings == parse_settings(CLEAN.encode(), "test")
    assert (settings.default_mode, settings.argocd.version, settings.routine[0].group) == ("off", "3.10", "")


def test_an_empty_file_gives_the_defaults():
    assert parse_settings(b"# nothing\n", "test") == Settings()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("defaultMod: audit", "unknown field `defaultMod`"),
        ("defaultMod:", "unknown field `defaultMod`"),
        ("defaultMode: strict", "defaultMode"),
        ("history: {maxCount: 0}", "history.maxCount"),
        ("history: {maxAge: 3 days}", "maxAge"),
        ("routine: [{paths: ['a[0]']}]", r"routine\[0\]"),
        ("routine: [{}]", "needs a kind"),
        ("identities: {people: {users: alice}}", "identities.people.users"),
        ("logLevel: info\nlogLevel: debug", "duplicate key"),
        ("a:\n\tb: 1", "line 2"),
        ("logLevel: info\n---\nlogLevel: debug", "2 YAML documents"),
        ("[" * 5000, "test"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_setting_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_settings(text.encode(), "test")


def test_a_huge_file_is_refused(tmp_path):
    (tmp_path / "huge").write_bytes(b"#" * 2_000_000)
    with pytest.raises(InputError, match="1 MiB"):
        load_settings(tmp_path / "huge")

"""What counts as a credential with no setting, and what the record keeps of a removed value."""

import json

import pytest

from tests.sandbox.objects import CONTAINER, annotations, changes, config_map, deployment, widget
from tests.unit.simulated import Simulated
from webhook.fields.document import ABSENT
from webhook.fields.paths import parse
from webhook.history.team_copy import Rule, for_team
from webhook.model.credentials import holds_credential
from webhook.model.entry import Entry, Target
from webhook.model.record import Change

CREDENTIALS = [
    *((f"data.{name}", "s3") for name in (
        "password", "DB_PASSWORD", "PGPASSWORD", "MYSQL_PWD", "SMTP_PASS", "apiKey", "API_KEY_2", "APIKEY", "x-api-key",
        "clientSecret", "GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "SECRET_KEY_BASE", "DB_PASSWORD_PROD", "privateKey",
    )),
    ("data.PASSWORD_SECRET", "s3"),
    ("data.DBPASS", "s3"),
    ("spec.passwords.admin", "s3"),
    ("spec.auth", {"passwords": {"admin": "s3"}}),
    ("data.dsn", "app:s3@tcp(db:3306)/shop"),
    ("data.config", "env:\n- name: DB_PASSWORD\n  value: s3\n"),
    ("data.config", '[{"name": "DB_PASSWORD", "value": "s3"}]'),
    ("data.config", '{"tokens": ["s3"]}'),
    ("data.config", "password:\n  s3\n"),
    ("data.config", "password: |\n  s3\n"),
    ("data.config", "<password>s3</password>"),
    ("data.config", 'password: ",s3"'),
    ("spec.password", 123456),
    ("data.PASSWORD", "123456"),
    ("spec.tokens", ["abc"]),
    ("spec.password.value", "s3"),
    (f"{CONTAINER}.env[name=TOKEN].value", "s3"),
    (f"{CONTAINER}.env[name=TOKEN]", {"name": "TOKEN", "value": "s3"}),
    (CONTAINER, {"name": "app", "env": [{"name": "A", "value": "1"}, {"name": "TOKEN", "value": "s3"}]}),
    ("spec.source.helm.parameters", [{"name": "auth.password", "value": "s3"}]),
    ("data.url", "postgres://app:s3@db/shop"),
    ("data.url", "redis://:s3@cache"),
    ("data.url", "https://api.example.com/?a=1&access_token=s3"),
    ("data.url", "Server=db;User Id=sa;Password=s3;"),
    ("data.config", "db:\n  host: a\n  password: s3\n"),
    ("data.config", '{"auth": {"apiKey": "s3"}}'),
    (f"{CONTAINER}.args", ["--db-password=s3"]),
    (f"{CONTAINER}.args", ["--token", "s3"]),
]  # fmt: skip
OTHERS = [
    *((f"data.{name}", "plain") for name in (
        "PASSWORD_FILE", "TOKEN_URL", "secretName", "existingSecret", "imagePullSecret", "AWS_ACCESS_KEY_ID", "PWD",
        "PROXY_PASS", "BYPASS", "key", "topologyKey", "TOKENIZER", "secretary",
    )),
    ("spec.imagePullSecrets", [{"name": "registry"}]),
    ("secrets", [{"name": "keys"}]),
    ("spec.passwordSecret", "keys"),
    ("data.config", 'password: ""\ntokens: []\n'),
    ("data.MAX_TOKENS", "4096"),
    ("data.password", ""),
    ("data.REQUIRE_PASSWORD", "true"),
    ("spec.automountServiceAccountToken", False),
    ('metadata.annotations["nginx.ingress.kubernetes.io/auth-secret"]', "basic"),
    (f"{CONTAINER}.env[name=TOKEN]", {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "a", "key": "token"}}}),
    ("spec.volumes[name=a]", {"name": "secret", "secret": {"secretName": "keys"}}),
    ("data.url", "postgres://app:$(PASSWORD)@db/shop"),
    ("data.url", "ssh://git@example.com:22/a"),
    ("data.config", "password: ${PASSWORD}\ntoken: {{ .Token }}\nsecret:\n  name: a\n"),
    (f"{CONTAINER}.image", "example.com/external-secrets:v1@sha256:abc"),
    (f"{CONTAINER}.image", "example.com/token-service:v1.2"),
    (f"{CONTAINER}.args", ["--token-file", "/run/token", "--ask-password", "--verbose"]),
    ("data.url", "http://token-service:8080/a"),
]  # fmt: skip


@pytest.mark.parametrize(("path", "value"), CREDENTIALS + OTHERS, ids=str)
def test_what_is_plainly_a_credential(path, value):
    assert holds_credential(parse(path), value) == ((path, value) in CREDENTIALS)


@pytest.mark.parametrize(
    ("manifest", "path", "value"),
    [
        (deployment("web"), f"{CONTAINER}.env[name=TOKEN]", {"name": "TOKEN", "value": "hunter2"}),
        (widget("database", features=["a"]), "spec.features", ["a", "amqp://app:hunter2@queue"]),
        (config_map("a"), 'metadata.annotations["kubernetes.io/change-cause"]', "set PASSWORD=hunter2"),
    ],
)
def test_a_credential_is_written_nowhere(manifest, path, value):
    verdict = Simulated(manifest).edit({path: value}).verdict
    assert verdict.entry.changes[0].omitted == "sensitive"
    assert "hunter2" not in repr(verdict)


def test_a_removed_value_leaves_the_object_and_is_still_known_when_it_comes_back():
    simulated = Simulated(config_map("a")).controller_sets({"data.extra": "the-value"}).edit({"data.extra": ABSENT})
    assert simulated.verdict.entry.changes[0].old == "the-value"
    assert "the-value" not in json.dumps(annotations(simulated.live))
    assert list(changes(simulated.edit({"data.extra": "another"}).live)) == ["data.extra"]
    assert not changes(simulated.edit({"data.extra": "the-value"}).live)


def test_an_item_removed_from_a_list_without_keys_leaves_the_object():
    simulated = Simulated(deployment("web")).controller_sets({f"{CONTAINER}.args": ["a", "the-value"]})
    assert "the-value" not in json.dumps(simulated.edit({f"{CONTAINER}.args": ["a"]}).live)
    assert not changes(simulated.edit({f"{CONTAINER}.args": ["a", "the-value"]}).live)


def test_a_teams_copy_has_no_value_that_the_team_could_not_read():
    def copy(resource, *changes, namespace="shop"):
        entry = Entry(
            "Edit", "", "alice", Target("v1", "", "a", "shop", resource=resource), changes=list(changes), reason="s3"
        )
        return for_team(entry, namespace, [Rule(["get"], [""], ["configmaps"])])

    cause = Change('metadata.annotations["kubernetes.io/change-cause"]', "add", new="s3")
    assert "s3" not in repr(copy("widgets", Change("spec.features[=s3]", "add", new="s3"), cause))
    old_entry = copy("configmaps", Change("data.PASSWORD", "remove", "hunter2"), Change("data.a", "remove", "1"))
    assert [change.old for change in old_entry.changes] == [ABSENT, "1"]
    assert "s3" not in repr(copy("configmaps", Change("data.a", "add", new="s3"), namespace="other").changes)

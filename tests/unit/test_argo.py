import copy
import json
from contextlib import suppress

import jq
import pytest

from tests.identities import CASES, CONFIGURED, CONFIGURED_CASES
from tests.sandbox.objects import DEFINITIONS, TRACKING_ID
from webhook.argo.application import parse_application
from webhook.argo.config import parse_config, parse_version
from webhook.argo.ignore import Ignored, IgnoreRule, can_run
from webhook.argo.jq_rules import without_selected
from webhook.argo.tracking import Installation
from webhook.context.policy import Policy
from webhook.context.schemas import parse_definition
from webhook.fields.paths import parse
from webhook.model.resource import Resource
from webhook.model.settings import parse_settings


@pytest.mark.parametrize(("identities", "cases"), [({}, CASES), (CONFIGURED, CONFIGURED_CASES)])
def test_identities(identities, cases):
    classify = Policy(parse_settings(json.dumps({"identities": identities}).encode(), "test")).identities.classify
    assert [(user, group, manager, classify(user, [group], manager).role) for user, group, manager, _ in cases] == cases


@pytest.mark.parametrize(
    ("name", "namespace", "tracking_id", "app"),
    [
        ("web", "shop", "app:apps/Deployment:shop/web", "app"),
        ("system:web", "", "team_app:apps/Deployment:shop/system:web", "team_app"),
        ("web", "shop", "app:apps/Deployment:other/web", None),
        ("web-1", "shop", "app:apps/Deployment:shop/web", None),
        ("web", "shop", "app:apps/ReplicaSet:shop/web", None),
        ("web", "shop", "app", None),
    ],
)
def test_a_tracking_id_must_name_its_object(name, namespace, tracking_id, app):
    metadata = {"name": name, "namespace": namespace, "annotations": {TRACKING_ID: tracking_id}}
    tracked = Installation().track(
        Resource.from_json({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata})
    )
    assert (None if isinstance(tracked, str) else tracked[:2]) == (app and (app, "shop"))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://user:p@ss/word@git.example.com/a.git", "https://git.example.com/a.git"),
        ("https://user:p?ss#@git.example.com/a.git", "https://git.example.com/a.git"),
        ("https://git.example.com/a.git?token=1", "https://git.example.com/a.git"),
        ("git@git.example.com:team/a.git", "git.example.com:team/a.git"),
    ],
)
def test_a_repository_is_shown_without_credentials(url, shown):
    manifest = {"metadata": {"name": "a", "namespace": "b"}, "spec": {"sources": [{"repoURL": url, "path": "p"}]}}
    assert parse_application(json.dumps(manifest).encode()).sources == f"{shown} (path p)"


def test_argocd_cm():
    config = parse_config(
        {
            "resource.customizations.ignoreDifferences.apps_Deployment": "jsonPointers: [/a]",
            "resource.customizations.ignoreDifferences.Service": "jqPathExpressions: [.b]",
            "resource.customizations.ignoreDifferences.Broken": "jsonPointers: {",
            "resource.exclusions": "a: !!bool x",
            "resource.customizations": '"*/*": {ignoreDifferences: "managedFieldsManagers: [c]"}',
            "resource.inclusions": "[{apiGroups: [apps], clusters: ['https://a']}]",
        }
    )
    assert [(rule.group, rule.kind) for rule in config.ignore] == [("apps", "Deployment"), ("", "Service"), ("*", "*")]
    assert config.unreadable == ("resource.customizations.ignoreDifferences.Broken", "resource.exclusions")
    asked = [("apps", "https://a"), ("batch", "https://a"), ("batch", "https://b")]
    assert [config.excludes(group, "Any", cluster) for group, cluster in asked] == [False, True, False]


@pytest.mark.parametrize(
    ("text", "version"), [("r:5000/argocd:v3.10.1@sha256:12.3", (3, 10)), ("2.12", (2, 12)), ("argocd:latest", None)]
)
def test_versions(text, version):
    assert parse_version(text) == version


@pytest.mark.parametrize(
    ("expression", "is_run"),
    [
        ('.spec | select(.env == "def repeat") | .a', True),
        (".spec.a, .spec.range", True),
        ("def f: f; f", False),
        ("range(1e18)", False),
        ('.spec["\\(env.HOME)"]', False),
        ("$ENV", False),
        ("halt", False),
        (".spec[", False),
    ],
)
def test_only_expressions_that_end_are_run(expression, is_run):
    old, new = (Resource.from_json({"spec": {"env": "def repeat", "a": value}}) for value in (1, 2))
    rule = IgnoreRule(jq_path_expressions=(expression,))
    assert (can_run(rule), Ignored([rule], old, new).covers(parse("spec.a"), parse("spec.a"))) == (is_run, is_run)


@pytest.mark.parametrize(
    "expressions",
    [
        ["(.,.)|" * 40 + ".a"],
        ['select("a"|' + "(.+.)|" * 60 + "length)"],
        ["select([1,2,3,4,5,6,7,8,9]|" + "+".join([".[]"] * 30) + "==0)"],
        [f".a{number}" for number in range(65)],
    ],
    ids=["outputs", "memory", "product", "count"],
)
def test_expressions_that_take_too_much_are_given_up_and_others_still_run(expressions):
    old, new = (Resource.from_json({"spec": {"a": value}}) for value in (1, 2))
    costly, plain = IgnoreRule(jq_path_expressions=tuple(expressions)), IgnoreRule(jq_path_expressions=(".spec.a",))
    for rules, is_run in (([costly, plain], False), ([plain], True)):
        assert (Ignored(rules, old, new).covers(parse("spec.a"), parse("spec.a")), can_run(*rules)) == (is_run, is_run)


@pytest.mark.parametrize(
    "expressions",
    [
        [".a[0]", ".a[0]"],
        [".a[0], .a[-1], .a[9], .none.b"],
        [".a[1:3]"],
        [".a[1:][]?.b?"],
        ['.a[] | select(.b? == 2), .c."d.e"'],
        [".c.f.g", ".c"],
        [".. | select(. == 2)"],
    ],
)
def test_what_expressions_select_is_what_jq_deletes(expressions):
    value = expected = {"a": [{"b": 1}, {"b": 2}, 3, {"b": 2}], "c": {"d.e": None, "f": "text"}}
    for expression in expressions:
        with suppress(ValueError):
            expected = jq.compile(f"del({expression})").input_value(expected).first()
    exact = {"large": 1234567890123456789, "whole": 1.0}
    assert repr(without_selected(copy.deepcopy(value) | exact, tuple(expressions))) == repr(expected | exact)


def test_many_ordinary_rules_run_on_a_large_object():
    value = {"items": [{"name": f"item{number}", "value": "a" * 30} for number in range(3000)]}
    expressions = tuple(f'.items[] | select(.name == "item{number}")' for number in range(5))
    assert len(without_selected(value, expressions)["items"]) == 2995


def test_transition_rules_name_the_one_way_fields():
    assert parse_definition(json.dumps(DEFINITIONS[0]).encode()).one_way == (parse("spec.disk"), parse("spec.engine"))

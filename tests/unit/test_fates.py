"""Each rule as named rows: operations in; fate, owners and object out."""

import json
import re
from pathlib import Path

import pytest

from tests.sandbox.api import reference
from tests.sandbox.objects import (
    CONTAINER,
    MARKER,
    annotations,
    changes,
    config_map,
    deployment,
    secret,
    service,
    widget,
)
from tests.unit.simulated import Simulated
from webhook.fields.document import ABSENT
from webhook.model.holds import Reason

ARGO, EDITOR = "argocd-controller", "kubectl-edit"
HANDED_OVER = (None, ARGO)
POD = "spec.template.spec"
DEBUG, VOLUME = f"{CONTAINER}.env[name=DEBUG]", f"{POD}.volumes[name=data]"
SELF_HEAL = {"spec.syncPolicy.automated.selfHeal": True}
LOOPING_JQ = {"spec.ignoreDifferences": [{"kind": "ConfigMap", "jqPathExpressions": ["range(9)"]}]}
AUTOMATED, BEHIND = {"spec.syncPolicy.automated": {}}, {"status.sync.revision": "b"}
HOOK = {"status.operationState.syncResult.resources": [{"kind": "Job", "name": "migrate", "hookType": "PreSync"}]}
PARTIAL_SYNC = {"operation": {"sync": {"resources": [{}]}}, "phase": "Succeeded", "syncResult": {"revision": "a"}}
CHILD = reference("argoproj.io/v1alpha1", "Application", "child") | {
    "spec": {"syncPolicy": {"automated": {"prune": True}}}
}
LABEL = "metadata.labels.a"
A, B = {"host": "a"}, {"host": "b"}


def web(*method, **options):
    return Simulated(deployment("web"), *method, **options)


def settings(*method, **options):
    return Simulated(config_map("settings"), *method, **options)


def ignoring(kind, pointer, group=""):
    return {"spec.ignoreDifferences": [{"group": group, "kind": kind, "jsonPointers": [pointer]}]}


def labelled(simulated):
    return simulated.edit({LABEL: "1"})


def extra(simulated, **writer):
    return simulated.edit({"data.extra": "1"}, **writer)


# The operations, and for each change on record its hold and its owners.
ROWS = {
    "an added variable": (lambda: web().edit({DEBUG: {"name": "DEBUG"}}), {DEBUG: HANDED_OVER}),
    "an added key, server-side": (lambda: extra(settings("server")), {"data.extra": HANDED_OVER}),
    "a field that Git declares": (lambda: settings().edit({"data.colour": "red"}), {"data.colour": HANDED_OVER}),
    "a changed default": (
        lambda: web(defaults={"spec.revisionHistoryLimit": 10}).edit({"spec.revisionHistoryLimit": 3}),
        {"spec.revisionHistoryLimit": HANDED_OVER},
    ),
    "a Secret's data": (
        lambda: Simulated(secret("keys")).edit({"data.token": "YQ=="}),
        {"data.token": ("sensitive", EDITOR)},
    ),
    "a huge value": (lambda: settings().edit({"data.blob": "x" * 70_000}), {"data.blob": ("too-large", EDITOR)}),
    "a finalizer": (
        lambda: settings().edit({"metadata.finalizers": ["a/b"]}),
        {"metadata.finalizers[=a/b]": ("one-way", EDITOR)},
    ),
    "a field that `hold` names": (
        lambda: extra(settings(settings={"hold": [{"paths": ["data.extra"]}]})),
        {"data.extra": ("one-way", EDITOR)},
    ),
    "an aggregated API": (
        lambda: Simulated(reference("other.example.com/v1", "Thing", "a") | {"spec": {"a": 1}}).edit({"spec.b": 1}),
        {"spec.b": ("unknown-kind", EDITOR)},
    ),
    "another API version": (
        lambda: Simulated(widget("a")).edit({"spec.tier": "gold"}, api_version="example.com/v2"),
        {"spec.tier": ("other-version", EDITOR)},
    ),
    "a repeated key": (
        lambda: Simulated(widget("a", routes=[A])).edit({"spec.routes": [A, A | {"weight": 1}]}),
        {"spec.routes": ("repeated-key", EDITOR)},
    ),
    "replicas that Git lacks": (
        lambda: web(defaults={"spec.replicas": 1}).edit({"spec.replicas": 5}),
        {"spec.replicas": ("replicas", EDITOR)},
    ),
    "replicas that Git declares": (
        lambda: Simulated(deployment("web", replicas=1)).edit({"spec.replicas": 5}),
        {"spec.replicas": HANDED_OVER},
    ),
    "a controller's list, reordered": (
        lambda: Simulated(widget("a")).controller_sets({"spec.routes": [A, B]}).edit({"spec.routes": [B, A]}),
        {"spec.routes": ("reordered", "operator")},
    ),
    "a controller's key, removed": (
        lambda: settings().controller_sets({"data.tuned": "1"}).edit({"data.tuned": ABSENT}),
        {"data.tuned": ("not-restorable", "")},
    ),
    "a controller's key, changed": (
        lambda: settings().controller_sets({"data.tuned": "1"}).edit({"data.tuned": "2"}),
        {"data.tuned": ("owned-before", EDITOR)},
    ),
    "a changed value that nobody owned": (
        lambda: (settings().controller_sets({"data.tuned": "1"}).controller_sets({"metadata.managedFields": []})).edit(
            {"data.tuned": "2"}
        ),
        {"data.tuned": ("unknown-origin", EDITOR)},
    ),
    "audit mode": (lambda: extra(settings().in_mode("audit")), {"data.extra": ("audit", EDITOR)}),
    "block mode, before the guard denies it": (
        lambda: extra(settings().in_mode("block")),
        {"data.extra": ("block", EDITOR)},
    ),
    "an exempt group": (
        lambda: extra(settings(settings={"block": {"exemptGroups": ["sre"]}}).in_mode("block"), groups=["sre"]),
        {"data.extra": ("exempt", EDITOR)},
    ),
    "an unlock, which also withdraws the earlier hand-over": (
        lambda: extra(settings()).unlocked("incident").edit({"data.fix": "1"}),
        {"data.extra": ("break-glass", EDITOR), "data.fix": ("break-glass", EDITOR)},
    ),
    "a request to keep": (
        lambda: extra(settings()).request("keep", reason="incident"),
        {"data.extra": ("kept", EDITOR)},
    ),
    "a pipeline": (
        lambda: extra(settings(), user="system:serviceaccount:ci:deploy"),
        {"data.extra": ("pipeline", EDITOR)},
    ),
    "no Application": (lambda: extra(settings().without_application()), {"data.extra": ("unknown-app", EDITOR)}),
    "Argo CD 3.0": (lambda: extra(settings(version=(3, 0))), {"data.extra": ("old-argo", EDITOR)}),
    "a sync that left it": (lambda: extra(settings()).argo_writes({}), {"data.extra": ("outlived", EDITOR)}),
    "a controller applies it too": (
        lambda: extra(settings()).controller_applies("data.extra"),
        {"data.extra": ("co-owned", "operator")},
    ),
    "a controller's key in a map that Git lacks": (
        lambda: Simulated(widget("a")).controller_sets({"spec.limits.cpu": "1"}).edit({"spec.limits.disk": "1"}),
        {"spec.limits.disk": ("takes-more", EDITOR)},
    ),
    "a controller then sets its neighbour": (
        lambda: Simulated(service("a")).edit({"spec.type": "LoadBalancer"}).controller_sets({"spec.ranges": ["a"]}),
        {"spec.type": ("depended-on", EDITOR)},
    ),
    "a controller then sets another data key": (
        lambda: extra(settings()).controller_sets({"data.other": "1"}),
        {"data.extra": HANDED_OVER},
    ),
    "the object then turns immutable": (
        lambda: settings().edit({"binaryData.a": "YQ=="}).controller_sets({"immutable": True}),
        {"binaryData.a": ("immutable", EDITOR)},
    ),
    "a controller then mounts the volume": (
        lambda: (
            web()
            .edit({VOLUME: {"name": "data"}}, manager=EDITOR)
            .controller_sets({f"{CONTAINER}.volumeMounts": [{"name": "data", "mountPath": "/d"}]})
        ),
        {VOLUME: ("mounted", EDITOR)},
    ),
    "a UDP port beside its TCP twin": (
        lambda: Simulated(service("a", ports=[{"port": 53, "protocol": "TCP"}])).edit(
            {"spec.ports[port=53,protocol=UDP]": {"port": 53, "protocol": "UDP"}}
        ),
        {"spec.ports[port=53,protocol=UDP]": ("twin-key", EDITOR)},
    ),
    "a label beside a held field, under Replace and self-heal": (
        lambda: settings("replace", **SELF_HEAL).edit({"metadata.finalizers": ["a/b"], "metadata.labels.a": "1"}),
        {"metadata.finalizers[=a/b]": ("one-way", EDITOR), "metadata.labels.a": ("endangers-held", EDITOR)},
    ),
    "the spec of an Application that prunes": (
        lambda: Simulated(CHILD).edit({"spec.source.helm.values": "a"}),
        {"spec.source.helm.values": ("prunes", EDITOR)},
    ),
    "a label on it": (lambda: labelled(Simulated(CHILD)), {LABEL: HANDED_OVER}),
    "a sync that was refused, and its next attempt": (
        lambda: labelled(settings()).refused().argo_writes({LABEL: ABSENT}),
        {LABEL: ("refused", EDITOR)},
    ),
    "a refusal of its namesake elsewhere": (lambda: labelled(settings().refused("other")), {LABEL: HANDED_OVER}),
    "ignored annotations": (
        lambda: labelled(settings(**ignoring("ConfigMap", "/metadata/annotations"))),
        {LABEL: ("marker-ignored", EDITOR)},
    ),
    "Force, even without auto-sync": (lambda: labelled(settings(options=["Force=true"])), {LABEL: ("force", EDITOR)}),
    "a Secret with ignored data": (
        lambda: labelled(Simulated(secret("keys"), **ignoring("Secret", "/data"))),
        {LABEL: ("ignored-secret", EDITOR)},
    ),
    "the same with RespectIgnoreDifferences": (
        lambda: labelled(
            Simulated(secret("keys"), options=["RespectIgnoreDifferences=true"], **ignoring("Secret", "/data"))
        ),
        {LABEL: HANDED_OVER},
    ),
    "a controller then adds a finalizer, under Replace and auto-sync": (
        lambda: labelled(settings("replace", **AUTOMATED)).controller_sets({"metadata.finalizers": ["a/b"]}),
        {LABEL: ("replace", EDITOR)},
    ),
    "the same without auto-sync": (
        lambda: labelled(settings("replace")).controller_sets({"metadata.finalizers": ["a/b"]}),
        {LABEL: HANDED_OVER},
    ),
    "a commit elsewhere, with self-heal off": (
        lambda: labelled(settings(**AUTOMATED, **BEHIND)),
        {LABEL: ("wider-sync", EDITOR)},
    ),
    "a commit elsewhere, with self-heal": (lambda: labelled(settings(**SELF_HEAL, **BEHIND)), {LABEL: HANDED_OVER}),
    "a hook, at the revision that was synced": (lambda: labelled(settings(**SELF_HEAL, **HOOK)), {LABEL: HANDED_OVER}),
    "a hook that only an earlier sync showed, and a commit elsewhere": (
        lambda: labelled(
            settings(**SELF_HEAL, **HOOK).application(**{"status.operationState": PARTIAL_SYNC}, **BEHIND)
        ),
        {LABEL: ("wider-sync", EDITOR)},
    ),
    "a commit elsewhere, where no full sync was seen": (
        lambda: labelled(settings(**SELF_HEAL, **BEHIND, **{"status.operationState": PARTIAL_SYNC})),
        {LABEL: ("wider-sync", EDITOR)},
    ),
    "kubectl apply's held key leaves the manager that Argo CD migrates": (
        lambda: Simulated(secret("keys")).edit({"data.token": "YQ=="}, manager="kubectl-client-side-apply"),
        {"data.token": ("sensitive", "kubectl-client-side-apply-held")},
    ),
    "`surface` lifts audit mode": (
        lambda: extra(settings().in_mode("audit")).request("surface"),
        {"data.extra": HANDED_OVER},
    ),
    "`surface` takes in an edit that no webhook saw": (
        lambda: extra(settings().in_mode("off")).in_mode("surface").request("surface"),
        {"data.extra": HANDED_OVER},
    ),
    "`surface` leaves a hold that lies in the field": (
        lambda: settings().in_mode("audit").edit({"data.blob": "x" * 70_000}).request("surface"),
        {"data.blob": ("too-large", EDITOR)},
    ),
    "`surface` leaves what a controller has come to share": (
        lambda: extra(settings().in_mode("audit")).controller_applies("data.extra").request("surface"),
        {"data.extra": ("co-owned", f"{EDITOR} operator")},
    ),
    "`surface` leaves an unlisted tool's edit while a jq rule can't be run": (
        lambda: extra(settings(**LOOPING_JQ), manager="OpenAPI-Generator").request("surface"),
        {"data.extra": ("unknown-app", "OpenAPI-Generator")},
    ),
    "an object that is made again": (
        lambda: settings("server").made_again({"data.extra": "1"}),
        dict.fromkeys(("data.colour", "data.extra"), ("remade", "kubectl-create")),
    ),
    "a sync takes Git's fields off its record": (
        lambda: settings("server").made_again({"data.extra": "1"}).argo_writes({}),
        {"data.extra": ("remade", "kubectl-create")},
    ),
}


@pytest.mark.parametrize("name", ROWS)
def test_fate(name):
    operations, expected = ROWS[name]
    simulated = operations()
    assert simulated.fates() == expected
    for path, change in changes(simulated.live).items():
        if "held" not in change:
            assert MARKER in annotations(simulated.live)
        if change["op"] == "add" and simulated.method == "client":
            assert (simulated.last_applied(path) is ABSENT) == ("held" in change)


def test_a_sync_that_leaves_replace_out_keeps_a_held_field_on_record():
    simulated = settings("replace").in_mode("audit").edit({"data.extra": "1"})
    simulated.method = "client"
    assert list(simulated.argo_writes({}).fates()) == ["data.extra"]


def test_more_changes_than_the_record_can_list_are_all_held():
    simulated = settings().edit({f"data.key{number}": "1" for number in range(900)})
    assert set(simulated.fates().values()) == {("no-room", EDITOR)}


def test_every_reason_has_a_row_and_a_line_in_the_docs():
    tested = {reason for _, expected in ROWS.values() for reason, _ in expected.values()} | {"no-room"}
    docs = (Path(__file__).parents[2] / "docs/rules.md").read_text()
    documented = re.findall(r"^\| `([a-z-]+)` \|", docs.partition("## Held fields")[2], re.M)
    assert tested - {None} == set(Reason) == set(documented)


@pytest.mark.parametrize(
    ("app", "own", "is_server_side"),
    [
        ("ServerSideApply=false", "ServerSideApply=true", True),
        ("ServerSideApply=true", "ServerSideApply=false", False),
        ("ServerSideApply=true", "Prune=false", True),
        ("Prune=false", "Prune=false, ServerSideApply=true", True),
    ],
)
def test_the_objects_own_sync_option_wins(app, own, is_server_side):
    manifest = config_map("settings")
    manifest["metadata"]["annotations"] = {"argocd.argoproj.io/sync-options": own}
    assert (extra(Simulated(manifest, options=[app])).last_applied("data.extra") is ABSENT) == is_server_side


def test_accepting_gives_the_field_to_the_one_who_decided():
    simulated = extra(settings()).request("accept")
    assert (simulated.fates(), simulated.owners("data.extra")) == ({}, "accepted by bob")
    assert simulated.last_applied("data.extra") is ABSENT


@pytest.mark.parametrize(
    ("kind", "strategy", "found"), [("Deployment", "strategy", 2), ("DaemonSet", "updateStrategy", 0)]
)
def test_one_kinds_default_is_a_finding_on_another(kind, strategy, found):
    surge = {f"spec.{strategy}.rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    simulated = Simulated(deployment("web", kind)).in_mode("off").edit(surge).in_mode("surface").request("surface")
    assert len(simulated.fates()) == found


def test_the_plan_does_not_say_that_a_field_stays_which_any_sync_overwrites():
    simulated = Simulated(secret("keys"), "replace").edit({"data.token": "YQ=="}).request("surface", preview=True)
    plan = json.loads(annotations(simulated.live)["driftstamp.dev/request"])["answer"]
    assert plan["prospects"] == {"0": "Any sync will overwrite it."}


def test_under_replace_a_custom_kinds_default_is_not_promised_to_be_healed():
    simulated = Simulated(widget("a"), "replace", defaults={"spec.tier": "standard"}, **SELF_HEAL, **BEHIND)
    warning, _ = simulated.edit({"spec.tier": "gold"}).verdict.warnings
    assert warning.endswith("Any sync will overwrite it.")

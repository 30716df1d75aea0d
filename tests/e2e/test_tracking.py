"""What Argo CD tracks and ignores, driftstamp tracks and ignores."""

import json

import pytest

from tests.e2e.waiting import history, reviews
from tests.sandbox.api import Refused, reference
from tests.sandbox.kubernetes import definition
from tests.sandbox.objects import (
    DEFINITIONS,
    TRACKING_ID,
    annotated,
    annotations,
    changes,
    config_map,
    deployment,
    is_clean,
    widget,
    with_env,
)
from tests.sandbox.processes import wait

EXTRA = {"data": {"extra": "1"}}


def would_record(user, manifest, patch=EXTRA, **params):
    """Whether the edit counts as drift, in either mode."""
    try:
        return bool(changes(user.patch(manifest, patch, dryRun="All", **params)))
    except Refused as error:
        assert "refuses manual edits" in str(error)
        return True


@pytest.mark.parametrize(
    "config",
    [
        {"application.resourceTrackingMethod": "label"},
        {"application.resourceTrackingMethod": "label", "application.instanceLabelKey": "example.com/app"},
        {"application.resourceTrackingMethod": "annotation+label"},
    ],
    ids=["label", "custom-label", "both"],
)
def test_tracking_methods(new_app, alice, configure_argocd, config):
    configure_argocd(config)
    app = new_app().deploy(config_map("settings"))
    assert (TRACKING_ID in annotations(app["settings"])) == (config["application.resourceTrackingMethod"] != "label")
    assert not changes(alice.patch(app.git["settings"], EXTRA))["data.extra"].get("held")
    app.wait_for("OutOfSync")
    app.sync()
    assert app["settings"]["data"] == {"colour": "blue"}
    assert is_clean(app["settings"])

    # A release that Argo CD doesn't manage, with the label that Helm charts set.
    release = config_map("release")
    release["metadata"] |= {"namespace": app.namespace, "labels": {"app.kubernetes.io/instance": "release"}}
    alice.create(release, fieldManager="helm")
    for mode in ("surface", "block"):
        app.set_mode(mode)
        assert not would_record(alice, release)
        assert would_record(alice, app.git["settings"])


def test_another_installations_objects_are_not_tracked(new_app, alice, operator, configure_argocd):
    configure_argocd({"installationID": "ours"})
    app = new_app().deploy(config_map("settings"))
    assert would_record(alice, app.git["settings"])
    operator.patch(app.git["settings"], annotated({"argocd.argoproj.io/installation-id": "theirs"}))
    assert not would_record(alice, app.git["settings"])


def test_an_application_in_another_namespace(new_app, admin, alice):
    admin.apply(reference("v1", "Namespace", "team-shop"))
    app = new_app(home="team-shop").deploy(config_map("settings"))
    assert annotations(app["settings"])[TRACKING_ID].startswith(f"team-shop_{app.name}:")
    assert not changes(alice.patch(app.git["settings"], EXTRA))["data.extra"].get("held")
    app.wait_for("OutOfSync")


def test_hooks_and_excluded_kinds_are_not_tracked(new_app, alice, configure_argocd):
    hook = config_map("hook")
    hook["metadata"]["annotations"] = {"argocd.argoproj.io/hook": "PreSync"}
    app = new_app().deploy(hook, config_map("settings"), widget("database"))
    assert not would_record(alice, hook)
    assert would_record(alice, app.git["database"], {"spec": {"size": "large"}})
    configure_argocd({"resource.exclusions": json.dumps([{"apiGroups": ["*.com"], "kinds": ["Widget"]}])})
    wait("the exclusion", lambda: not would_record(alice, app.git["database"], {"spec": {"size": "large"}}))
    assert would_record(alice, app.git["settings"])


def test_ignored_fields_are_no_drift(new_app, alice, configure_argocd, mode):
    configure_argocd({"resource.customizations.ignoreDifferences.all": "jsonPointers: [/metadata/labels/team]"})
    variable = '.spec.template.spec.containers[].env[]? | select(.name | startswith("TUNE_"))'
    rules = [
        {"kind": "ConfigMap", "name": "settings", "jsonPointers": ["/data/extra"]},
        {"group": "apps", "kind": "Deploy*", "jqPathExpressions": [variable]},
        {"group": "*", "kind": "ConfigMap", "name": "tuned", "managedFieldsManagers": ["tuner"]},
    ]
    manifests = (config_map("settings"), config_map("other"), deployment("web"), config_map("tuned"))
    app = new_app(mode=mode, ignoreDifferences=rules).deploy(*manifests)
    settings, other, web, tuned = manifests
    assert would_record(alice, other)
    assert would_record(alice, web, with_env("DEBUG"), style="strategic")
    assert would_record(alice, tuned, {"data": {"colour": "red"}})
    assert is_clean(alice.patch(settings, EXTRA))
    assert is_clean(alice.patch(other, {"metadata": {"labels": {"team": "a"}}}))
    assert is_clean(alice.patch(web, with_env("TUNE_A"), "strategic"))
    assert is_clean(alice.patch(tuned, {"data": {"colour": "red"}}, fieldManager="tuner"))
    assert not app.refresh()
    if mode == "surface":
        assert list(changes(alice.patch(settings, {"data": {"extra": "2", "more": "1"}}))) == ["data.more"]
        app.sync()
        assert app["settings"]["data"] == {"colour": "blue", "extra": "2"}


def test_an_old_argo_cd_is_given_nothing(box, new_app, alice, admin):
    app = new_app().deploy(config_map("settings"))
    controller = reference("apps/v1", "StatefulSet", "argocd-application-controller", "argocd")
    image = "/spec/template/spec/containers/0/image"
    current = admin.get(controller)["spec"]["template"]["spec"]["containers"][0]["image"]
    admin.patch(controller, [{"op": "replace", "path": image, "value": "example.com:5000/argocd:v3.0.12"}])
    try:
        done = box.driftstamp.command("doctor", check=False)
        assert (done.returncode, "Argo CD 3.0 in argocd is older than 3.1" in done.stdout) == (1, True)
        assert "older than 3.1" in changes(alice.patch(app.git["settings"], EXTRA))["data.extra"]["held"]
    finally:
        admin.patch(controller, [{"op": "replace", "path": image, "value": current}])


@pytest.mark.parametrize("sync_mode", ["client", "server-ssd", "replace"])
def test_a_definition_is_tracked_through_its_application(box, new_app, alice, sync_mode):
    app = new_app(sync_mode)
    deployed = definition(f"{app.name}.example.com", "Thing")
    name, label = deployed["metadata"]["name"], {"metadata": {"labels": {"a": "1"}}}
    app.deploy(deployed)
    assert not would_record(alice, DEFINITIONS[0], label)
    assert not changes(alice.patch(deployed, label))["metadata.labels.a"].get("held")
    assert "metadata.labels.a" in box.driftstamp.command("list", "-A", "--kind", "crd", "--app", app.name).stdout
    app.wait_for("OutOfSync")
    app.sync()
    app.wait_for("Synced")
    assert is_clean(app[name])
    assert "labels" not in app[name]["metadata"]
    assert [entry["app"] for entry in history(box, None, 1, name=name)] == [app.name]

    app.set_mode("off")
    short = {"spec": {"names": {"shortNames": [app.name]}}}
    wait("the mode", lambda: not would_record(alice, deployed, short))
    alice.patch(deployed, short, fieldManager="kubectl-edit")
    assert "spec.names.shortNames" in box.driftstamp.command("scan", "-A", "--kind", "crd", "--app", app.name).stdout
    app.set_mode("block")
    wait("the mode", lambda: would_record(alice, deployed, label))
    for write in (lambda: alice.patch(deployed, label), lambda: alice.delete(deployed)):
        with pytest.raises(Refused, match=f"belongs to the Argo CD Application {app.name}"):
            write()
    box.kubernetes.stagehand.delete(deployed)


def test_label_tracking_outlasts_any_change_to_managed_fields(new_app, alice, configure_argocd):
    configure_argocd({"application.resourceTrackingMethod": "label", "application.instanceLabelKey": "example.com/app"})
    app = new_app(mode="block").deploy(config_map("settings"))
    own = {"manager": "mine", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    own["fieldsV1"] = {"f:data": {"f:colour": {}}}
    for entries in ([own], [{}], [own]):
        alice.patch(app.git["settings"], {"metadata": {"managedFields": entries}})
        with pytest.raises(Refused, match="refuses manual edits"):
            alice.patch(app.git["settings"], EXTRA)


# The annotations and labels of a ConfigMap named `a-b`, who wrote it, and whether it is tracked by annotation and by
# label. None is for an object that the conditions can't tell from a tracked one.
OWN_ID, LABELLED = "{app}:/ConfigMap:{app}/a-b", {"app.kubernetes.io/instance": "{app}"}
TRACKING = [
    ({TRACKING_ID: OWN_ID}, {}, "anyone", True, None),
    ({TRACKING_ID: "team_" + OWN_ID}, {}, "anyone", True, None),
    ({TRACKING_ID: OWN_ID}, LABELLED, "argocd-controller", True, True),
    ({TRACKING_ID: "{app}:/ConfigMap:{app}/b"}, {}, "anyone", False, False),
    ({TRACKING_ID: "{app}:/Secret:{app}/a-b"}, {}, "anyone", False, False),
    ({TRACKING_ID: "{app}:/ConfigMap:elsewhere/a-b"}, {}, "anyone", None, None),
    ({TRACKING_ID: "{app}:/ConfigMap:{app}/b"}, LABELLED, "argocd-controller", None, True),
    ({TRACKING_ID: ""}, LABELLED, "argocd-controller", None, True),
    ({TRACKING_ID: OWN_ID, "argocd.argoproj.io/hook": "PreSync"}, {}, "anyone", None, None),
    ({}, LABELLED, "argocd-controller", None, True),
    ({}, LABELLED, "argocd-application-controller", None, True),
    ({}, LABELLED, "helm", False, False),
    ({}, {}, "argocd-controller", False, False),
    ({}, {}, "anyone", False, False),
]


@pytest.mark.parametrize("method", ["annotation", "label"])
def test_the_conditions_send_all_that_the_server_takes_for_tracked(box, new_app, alice, configure_argocd, method):
    configure_argocd({"application.resourceTrackingMethod": method})
    app, stagehand = new_app().deploy(config_map("settings")), box.kubernetes.stagehand
    for row in TRACKING:
        marks, labels, writer, *expected = json.loads(json.dumps(row).replace("{app}", app.name))
        manifest = reference("v1", "ConfigMap", "a-b", app.namespace, annotations=marks, labels=labels)
        stagehand.create(manifest | {"data": {"a": "1"}}, fieldManager=writer)
        before, is_tracked = reviews(box), expected[method == "label"]
        found = would_record(alice, manifest), reviews(box) > before
        assert found == (bool(is_tracked), is_tracked is not False), row
        stagehand.delete(manifest)

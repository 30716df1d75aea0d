"""People's changes to Applications, ApplicationSets and AppProjects."""

import json

import pytest

from tests.e2e.waiting import history
from tests.sandbox.api import Refused, reference
from tests.sandbox.kubernetes import ALICE
from tests.sandbox.objects import changes, config_map
from tests.sandbox.processes import wait

HEAL = {"selfHeal": True}
PARAMETER = {"helm": {"parameters": [{"name": "replicas", "value": "seven"}]}}


def entries(box, *flags, user=None):
    return json.loads(box.driftstamp.command("history", "-o", "json", *flags, user=user).stdout)["items"]


def paths(entry):
    return [change["path"] for change in entry["changes"]]


def patch_in_ui(box, app, patch):
    body = {"patch": json.dumps(patch), "patchType": "merge", "appNamespace": app.manifest["metadata"]["namespace"]}
    box.argocd.call("PATCH", f"applications/{app.name}", body)


@pytest.mark.parametrize("made_by", [{}, {"parent": True}, {"generated": True}], ids=["person", "parent", "set"])
def test_who_turned_off_auto_sync(box, team_app, editor_in, made_by):
    app = team_app(automated=HEAL, **made_by).deploy(config_map("settings"))
    patch_in_ui(box, app, {"spec": {"syncPolicy": {"automated": None}}})
    (entry,) = wait("the entry", lambda: entries(box, "-A", "--app", app.name), 20)
    assert (entry["person"], entry["target"]["name"]) == ("admin", app.name)
    assert (entry["action"], paths(entry)) == (
        "Edit" if app.parent else "Change",
        ["spec.syncPolicy.automated.selfHeal"],
    )
    (found,), (for_team,) = (entries(box, "-n", app.namespace, user=user) for user in (None, editor_in(app)))
    assert found["name"] == for_team["name"] == entry["name"]
    assert (for_team["person"], paths(for_team), for_team["changes"][0]["omitted"]) == ("admin", paths(entry), "hidden")


def test_who_set_a_parameter_that_the_parent_ignores(box, team_app, alice):
    app = team_app(parent=True)
    rule = {"group": "argoproj.io", "kind": "Application", "jsonPointers": ["/spec/source/helm"]}
    app.parent.manifest["spec"]["ignoreDifferences"] = [rule]
    app.deploy(config_map("settings"))
    assert not changes(alice.patch(app.manifest, {"spec": {"source": PARAMETER}}))
    history(box, app.namespace, 1, action="Change")
    told = box.driftstamp.command("history", "-A", "--app", app.name, "-o", "diff").stdout
    assert ALICE in told
    assert "seven" in told


def test_projects_and_sets_from_creation_to_deletion(box, alice):
    project = {"metadata": {"name": "recorded"}, "spec": {"sourceRepos": ["https://example.com/a"]}}
    made = box.argocd.call("POST", "projects", {"project": project})
    history(box, "argocd", 1, name="recorded", kind="AppProject")
    box.argocd.call("PUT", "projects/recorded", {"project": made | {"spec": {"sourceRepos": ["*"]}}})
    box.argocd.call("DELETE", "projects/recorded")
    told = [(each["action"], each["person"]) for each in history(box, "argocd", 3, name="recorded", kind="AppProject")]
    assert told == [("Create", "admin"), ("Change", "admin"), ("Delete", "admin")]

    template = {"metadata": {"name": "none"}, "spec": {"project": "default"}}
    empty = reference("argoproj.io/v1alpha1", "ApplicationSet", "recorded", "argocd")
    box.kubernetes.stagehand.create(empty | {"spec": {"generators": [], "template": template}})
    alice.patch(empty, {"spec": {"template": {"spec": {"project": "other"}}}})
    (entry,) = history(box, "argocd", 1, name="recorded", kind="ApplicationSet")
    assert (entry["user"], paths(entry)) == (ALICE, ["spec.template.spec.project"])
    box.kubernetes.stagehand.delete(empty)


def test_a_zero_among_helm_values_is_drift(box, team_app, alice):
    app = team_app(parent=True).deploy(config_map("settings"))
    app.set_mode("block")
    for values in ({"replicaCount": 0}, {"requireAuth": False}, {"suffix": ""}):
        for manager in ("kubectl-patch", None):
            with pytest.raises(Refused, match=r"changing spec\.source\.helm\.valuesObject"):
                alice.patch(
                    app.manifest, {"spec": {"source": {"helm": {"valuesObject": values}}}}, fieldManager=manager
                )

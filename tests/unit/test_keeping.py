"""Which values a sync leaves on an object whose drift is kept."""

import pytest

from tests.sandbox.objects import CONTAINER, changes, config_map, deployment, pod_template, widget
from tests.unit.simulated import Simulated
from webhook.fields.document import ABSENT

IMAGE, LIMITS = f"{CONTAINER}.image", f"{CONTAINER}.resources.limits"


def synced(simulated, fields):
    """Git has these values, and the sync brings them."""
    simulated.git = Simulated(simulated.git, simulated.method)._with(fields) | {"metadata": simulated.git["metadata"]}
    return simulated.argo_writes(fields)


@pytest.mark.parametrize("method", ["client", "server", "replace"])
@pytest.mark.parametrize(("in_git", "left"), [("app:1", "app:fix"), ("app:2", "app:2")])
def test_gits_old_value_loses_and_a_new_one_wins(method, in_git, left):
    simulated = Simulated(deployment("web"), method).unlocked("incident").edit({IMAGE: "app:fix"})
    assert synced(simulated, {IMAGE: in_git}).value(IMAGE) == left


def test_a_removal_stays_beside_a_field_that_a_commit_adds():
    limited = deployment("web", template=pod_template("web", resources={"limits": {"cpu": "1"}}))
    simulated = Simulated(limited).unlocked("incident").edit({LIMITS: ABSENT})
    assert synced(simulated, {LIMITS: {"cpu": "1", "memory": "1Gi"}}).value(LIMITS) == {"memory": "1Gi"}


@pytest.mark.parametrize(
    ("manifest", "path", "value"),
    [
        (deployment("web"), IMAGE, "app:mine"),
        (deployment("web"), f"{CONTAINER}.env", [{"name": "MODE", "value": "mine"}] * 2),
        (widget("a", routes=[{"host": "git"}]), "spec.routes[host=mine]", {"host": "mine"}),
    ],
)
def test_without_the_role_nothing_that_git_contradicts_is_kept(manifest, path, value):
    simulated = Simulated(manifest).edit({path: value}).request("keep", reason="mine")
    assert "kept" not in changes(simulated.live)[path]


def test_nobody_cuts_anothers_keep_short():
    simulated = Simulated(config_map("a")).unlocked("incident").edit({"data.fix": "1"})
    simulated.facts.unlocks.clear()
    simulated.edit({"data.debug": "1"}, "bob").request("keep", reason="debug", duration="10m")
    assert [(change["kept"]["user"], "until" in change["kept"]) for change in changes(simulated.live).values()] == [
        ("alice", False),
        ("bob", True),
    ]


def test_where_gits_value_is_not_known_the_warning_says_so():
    simulated = Simulated(deployment("web"), "server").controller_sets({IMAGE: "app:1.1"}).unlocked("incident")
    (warning,) = simulated.edit({IMAGE: "app:fix"}).verdict.warnings
    assert warning.endswith("(another manager had set it): any sync will overwrite it if Git declares it.")


def test_an_undone_hotfix_is_argo_cds_again_so_that_the_next_edit_is_known_as_declared():
    simulated = Simulated(config_map("a"), "server").unlocked("incident").edit({"data.colour": "red"})
    simulated.facts.unlocks.clear()
    assert simulated.edit({"data.colour": "blue"}).owners("data.colour") == "argocd-controller"

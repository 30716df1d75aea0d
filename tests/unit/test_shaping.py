"""Argo CD's write to a marked object: what it would change in, what is stored out."""

import pytest

from tests.sandbox.objects import CONTAINER, LAST_APPLIED, deployment, is_clean, pod_template, secret
from tests.unit.simulated import Simulated
from webhook.fields.document import ABSENT

LABEL, REPLICAS = "metadata.labels.a", "spec.replicas"
RULE = {"group": "apps", "kind": "Deployment"}
BY_POINTER = {"spec.ignoreDifferences": [RULE | {"jsonPointers": ["/spec/replicas"]}]}
BY_MANAGER = {"spec.ignoreDifferences": [RULE | {"managedFieldsManagers": ["operator"]}]}
HEAL = {"spec.syncPolicy.automated.selfHeal": True}
BY_HAND = {"operation": {"initiatedBy": {"username": "admin"}}}

# The Application, what else the sync changes, and the replicas and their owner afterwards.
ROWS = {
    "self-heal keeps an ignored field": (BY_POINTER | HEAL, {}, (7, "operator")),
    "also one that is ignored by its manager": (BY_MANAGER | HEAL, {}, (7, "operator")),
    "a field that is not ignored is Git's": (HEAL, {}, (1, "argocd-controller")),
    "a deploy resets it, as it always does": (
        BY_POINTER | HEAL,
        {f"{CONTAINER}.image": "app:2"},
        (1, "argocd-controller"),
    ),
    "so does a person's sync": (BY_POINTER | HEAL | BY_HAND, {}, (1, "argocd-controller")),
    "unless it would have passed over the object": (
        BY_POINTER | BY_HAND | {"options": ["ApplyOutOfSyncOnly=true"]},
        {},
        (7, "operator"),
    ),
}


@pytest.mark.parametrize("method", ["client", "server"])
@pytest.mark.parametrize("name", ROWS)
def test_an_autoscalers_replicas(name, method):
    app, deployed, expected = ROWS[name]
    simulated = (
        Simulated(deployment("web", replicas=1), method, **app).controller_sets({REPLICAS: 7}).edit({LABEL: "1"})
    )
    simulated.argo_writes({LABEL: ABSENT, REPLICAS: 1} | deployed)
    assert (simulated.value(REPLICAS), simulated.owners(REPLICAS)) == expected
    assert (simulated.value(LABEL), is_clean(simulated.live)) == (ABSENT, True)


def test_a_backed_out_item_keeps_its_place():
    variables = [{"name": name} for name in "ABC"]
    simulated = Simulated(deployment("web", template=pod_template("web", env=variables[1:2])))
    simulated.edit({f"{CONTAINER}.env": variables}).refused().argo_writes({f"{CONTAINER}.env": variables[1:2]})
    assert simulated.value(f"{CONTAINER}.env") == variables


SIDE = "spec.template.spec.containers[name=side]"


def with_sidecar(method, **app):
    manifest = deployment("web")
    manifest["spec"]["template"]["spec"]["containers"].append({"name": "side", "image": "side:1"})
    return Simulated(manifest, method, **app)


def without_sidecar_in_git(simulated):
    simulated.git["spec"]["template"]["spec"]["containers"].pop()
    return simulated


@pytest.mark.parametrize("method", ["client", "server", "replace"])
def test_a_container_that_git_drops_goes_although_a_trusted_manager_has_a_field_in_it(method):
    simulated = (
        with_sidecar(method, **BY_MANAGER | HEAL).controller_sets({f"{SIDE}.workingDir": "/"}).edit({LABEL: "1"})
    )
    assert simulated.fates() == {LABEL: (None, "argocd-controller")}
    assert without_sidecar_in_git(simulated).argo_writes({LABEL: ABSENT, SIDE: ABSENT}).value(SIDE) is ABSENT


@pytest.mark.parametrize("method", ["client", "server"])
def test_backing_out_leaves_no_stub_of_a_container_that_git_drops(method):
    simulated = with_sidecar(method).edit({f"{SIDE}.workingDir": "/", LABEL: "1"}).refused()
    without_sidecar_in_git(simulated).argo_writes({LABEL: ABSENT, SIDE: ABSENT})
    assert (simulated.value(SIDE), simulated.value(LABEL)) == (ABSENT, "1")


def test_no_reply_about_an_applied_key_carries_the_secret_in_git():
    simulated = Simulated(secret("keys", password="czNjcmV0"), **HEAL)
    applied = {f'metadata.annotations["{LAST_APPLIED}"]': '{"data": {"token": "YQ=="}}', "data.token": "YQ=="}
    verdicts = [simulated.edit(applied, manager="kubectl-client-side-apply").verdict, simulated.argo_writes({}).verdict]
    replies = [(verdict.patch, verdict.warnings) for verdict in verdicts]
    assert [("data.token" in str(reply), "czNjcmV0" in str(reply)) for reply in replies] == [
        (True, False),
        (False, False),
    ]

"""Which Application an object belongs to where several could, and who may be Argo CD."""

import pytest

from tests.sandbox.api import reference
from tests.sandbox.objects import LAST_APPLIED, TRACKING_ID, changes, config_map
from tests.unit.simulated import Simulated
from webhook.argo.application import parse_application
from webhook.argo.claims import claim
from webhook.argo.components import parse_component
from webhook.argo.config import ArgoConfig, KindFilter
from webhook.argo.tracking import Installation
from webhook.fields.document import ABSENT
from webhook.model.record import encode
from webhook.model.resource import Resource
from webhook.model.review import UserInfo

SETTINGS = reference("v1", "ConfigMap", "settings", "shop", annotations={TRACKING_ID: "shop:/ConfigMap:shop/settings"})
THINGS = reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", "things.example.com")
WRITTEN = THINGS | {"metadata": THINGS["metadata"] | {"managedFields": [{"manager": "argocd-controller"}]}}
BY_HAND = THINGS | {"metadata": THINGS["metadata"] | {"managedFields": [{"manager": "kubectl"}]}}


def app(home, manifest=None, cluster="in-cluster", name="shop", **listed):
    resources = []
    if manifest:
        where = {key: manifest["metadata"].get(key, "") for key in ("name", "namespace")}
        resources = [{"group": manifest["apiVersion"].rpartition("/")[0], "kind": manifest["kind"], **where, **listed}]
    spec = {"destination": {"name": cluster, "namespace": name}}
    return parse_application(
        encode({"metadata": {"name": name, "namespace": home}, "spec": spec, "status": {"resources": resources}})
    )


def owner(manifest, *apps, second=None, **options):
    """The Application's name, and the namespace that it is in if it is known."""
    apps = {f"{each.namespace}/{each.name}": each for each in apps}
    others = {"gitops": Installation("gitops", second or ArgoConfig(), apps=apps)}
    found = claim(
        Installation(**{"config": ArgoConfig(), "apps": apps, "others": others} | options), Resource.from_json(manifest)
    )
    return None if isinstance(found, str) else (found.app_name, found.app and found.app.namespace)


@pytest.mark.parametrize(
    ("apps", "expected"),
    [
        ([app("argocd")], ("shop", "argocd")),
        ([app("argocd", SETTINGS), app("gitops")], ("shop", "argocd")),
        ([app("argocd"), app("gitops", SETTINGS)], ("gitops_shop", "gitops")),
        ([app("argocd", SETTINGS, requiresPruning=True), app("gitops", SETTINGS)], ("gitops_shop", "gitops")),
        ([app("argocd", SETTINGS, "remote"), app("gitops", SETTINGS)], ("gitops_shop", "gitops")),
        ([app("argocd", SETTINGS), app("gitops", SETTINGS)], ("shop", None)),
        ([app("argocd"), app("gitops")], ("shop", None)),
        ([app("gitops")], ("shop", None)),
    ],
)
def test_two_installations(apps, expected):
    assert owner(SETTINGS, *apps) == expected


def test_no_other_installation_ends_the_watch():
    excluding = ArgoConfig(exclusions=(KindFilter(),))
    assert owner(SETTINGS, app("gitops", SETTINGS), second=excluding, config=None) == ("shop", None)


@pytest.mark.parametrize(
    ("manifest", "apps", "options", "expected"),
    [
        (BY_HAND, [app("argocd", THINGS)], {}, ("shop", "argocd")),
        (WRITTEN, [app("argocd")], {}, None),
        (BY_HAND, [app("argocd", THINGS, "remote")], {}, None),
        (WRITTEN, [app("argocd", THINGS, "own-address")], {}, ("shop", "argocd")),
        (WRITTEN, [app("argocd", THINGS), app("argocd", THINGS, name="other")], {}, ("", None)),
        (WRITTEN, [], {"config": None}, ("", None)),
        (WRITTEN, [app("gitops")], {"config": None}, None),
        (BY_HAND, [app("argocd", THINGS, "eu")], {"is_hub": True}, None),
        (
            WRITTEN,
            [app("argocd", THINGS, "eu"), app("argocd", THINGS, "us", "other")],
            {"is_hub": True, "cluster_name": "us"},
            ("other", "argocd"),
        ),
    ],
)
def test_definitions(manifest, apps, options, expected):
    assert owner(manifest, *apps, **options) == expected


@pytest.mark.parametrize(
    ("image", "labels", "version"),
    [
        ("argocd:v3.4.3", {}, (3, 4)),
        ("argocd@sha256:" + "31" * 32, {}, None),
        ("argocd@sha256:" + "31" * 32, {"app.kubernetes.io/version": "v3.5.1"}, (3, 5)),
    ],
)
def test_the_version_of_a_component(image, labels, version):
    workload = {"metadata": {"name": "a", "namespace": "b", "labels": labels}}
    workload["spec"] = {"template": {"spec": {"containers": [{"image": image}]}}}
    assert parse_component(encode(workload)).version == version


@pytest.mark.parametrize(
    ("version", "is_syncing", "is_recorded"),
    [((3, 2), True, False), (None, True, False), ((3, 2), False, True), ((3, 4), True, True)],
)
def test_only_an_old_argo_cd_migrates_under_kubectls_name(version, is_syncing, is_recorded):
    manager, runner = "kubectl-client-side-apply", "system:serviceaccount:ci:runner"
    simulated = Simulated(config_map("settings"), "server", version=version)
    simulated.edit({"data.old": "1"}, "system:installer", manager)
    simulated.application(**{"status.operationState.phase": "Running" if is_syncing else "Succeeded"})
    applied = {f'metadata.annotations["{LAST_APPLIED}"]': f'{{"{TRACKING_ID}": ""}}', "data.extra": "1"}
    assert bool(changes(simulated.edit(applied, runner, manager).live)) == is_recorded
    assert simulated.verdict.entry.action == ("Edit" if is_recorded else "Sync")


def test_an_unnamed_sync_that_moves_an_object_to_another_application():
    moved = {f'metadata.annotations["{TRACKING_ID}"]': "other:/ConfigMap:shop/settings", "data.extra": "1"}
    moved[f'metadata.annotations["{LAST_APPLIED}"]'] = "{}"
    verdict = Simulated(config_map("settings")).edit(moved, "cloud-role", "argocd-controller").verdict
    assert (verdict.patch, verdict.entry.action) == ([], "Sync")


@pytest.mark.parametrize(
    ("fields", "action"),
    [
        ({"spec.syncPolicy.automated": ABSENT}, "Edit"),
        ({"spec.syncPolicy": ABSENT}, "Edit"),
        ({"spec.source.plugin": {}}, "Edit"),
        ({"spec.source.kustomize.commonLabels.a": ""}, "Edit"),
        ({"spec.syncPolicy.automated.prune": ABSENT, "spec.project": "", "spec.source.directory": ABSENT}, None),
        ({"operation.sync.manifests": ['{"kind": "Secret", "data": {"a": "hunter2"}}']}, "Routine"),
    ],
)
def test_what_the_ui_changes_on_an_application(fields, action):
    spec = {
        "syncPolicy": {"automated": {"prune": False, "selfHeal": False}},
        "source": {"path": "a", "directory": {"recurse": False}},
    }
    child = Simulated(reference("argoproj.io/v1alpha1", "Application", "child") | {"spec": spec})
    entry = child.edit(fields, "system:serviceaccount:argocd:argocd-server", "argocd-server").verdict.entry
    assert (entry and entry.action, "hunter2" in repr(entry)) == (action, False)


def test_a_hook_annotation_hides_no_object_that_is_made_again():
    listed = {"status.resources": [{"kind": "ConfigMap", "namespace": "shop", "name": "settings"}]}
    simulated = Simulated(config_map("settings"), **listed).made_again({'metadata.annotations["helm.sh/hook"]': "x"})
    assert "data.colour" in changes(simulated.live)


@pytest.mark.parametrize(
    ("user", "extra", "alias"),
    [
        ("u-b4qkhsnliz", {"principalid": ["local://u-b4qkhsnliz"], "username": ["dana"]}, "dana"),
        ("0f3c", {"example.com/email": ["dana@example.com"]}, "dana@example.com"),
        ("admin", {"sessionName": ["dana"]}, "dana"),
        ("arn:aws:sts::1:assumed-role/admin/dana", {"sessionName": ["dana"]}, ""),
        ("system:serviceaccount:a:b", {"authentication.kubernetes.io/pod-name": ["b-1"], "name": None}, ""),
    ],
)
def test_the_name_behind_an_id(user, extra, alias):
    assert UserInfo(user, extra=extra).alias == alias

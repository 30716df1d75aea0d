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
        (WRITTEN, [], {"config": None, "others": {}}, ("", None)),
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

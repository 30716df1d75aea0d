import json
import re

import pytest
import yaml

from tests.sandbox import manifests
from tests.sandbox.api import run
from tests.sandbox.tools import ROOT, program
from webhook.export.workspace import manifests_in
from webhook.model.settings import Settings, parse_settings


def rendered(values=None):
    items = manifests_in(list(yaml.safe_load_all(manifests.render(values))))
    return {(item["kind"], item["metadata"]["name"]): item for item in items}


def settings_in(objects):
    return parse_settings(objects["ConfigMap", "driftstamp"]["data"]["settings.yaml"].encode(), "chart")


@pytest.mark.parametrize("file", manifests.DERIVED, ids=lambda file: file.name)
def test_derived_files_are_current(file):
    assert file.read_text() == manifests.DERIVED[file](), "run `make manifests`"


def test_the_server_without_settings_has_the_charts_defaults():
    assert settings_in(rendered()) == Settings()


def test_the_kustomization_builds():
    built = yaml.safe_load_all(run([program("kubectl"), "kustomize", ROOT / "deploy"]).stdout)
    objects = {(item["kind"], item["metadata"]["name"]): item for item in built}
    assert objects == rendered()
    assert [kind for kind, name in objects if name == "driftstamp-conditions"][-1] == "ClusterRoleBinding"


def test_a_value_goes_without_the_right_to_patch_applications():
    def verbs(values):
        roles = [item for (kind, _), item in rendered(values).items() if kind == "ClusterRole"]
        rules = [rule for role in roles for rule in role["rules"] if "applications" in rule["resources"]]
        return {verb for rule in rules for verb in rule["verbs"]}

    assert (verbs(None), verbs({"rbac": {"conditions": False}})) == ({"list", "watch", "patch"}, {"list", "watch"})


@pytest.mark.parametrize(
    "values", [{"replica": 1}, {"settings": {"defaultMode": "strict"}}, {"settings": {"histroy": {}}}]
)
def test_wrong_values_are_refused(values):
    with pytest.raises(RuntimeError, match="schema"):
        manifests.render(values)


def test_mounted_files_are_where_the_settings_say():
    tls = {"source": "certManager", "clientCaConfigMap": "ca"}
    settings = {"defaultMode": False, "history": {"maxCount": 2_000_000}, "argocd": None}
    objects = rendered({"tls": tls, "hubKubeconfigSecret": "hub", "notifyUrlSecret": "url", "settings": settings})
    found = settings_in(objects)
    container = objects["Deployment", "driftstamp"]["spec"]["template"]["spec"]["containers"][0]
    files = (
        found.tls.directory + "/tls.crt",
        found.tls.client_ca_file,
        found.argocd.hub_kubeconfig,
        found.notify.url_file,
    )
    assert {file.rpartition("/")[0] for file in files} < {mount["mountPath"] for mount in container["volumeMounts"]}
    assert (found.default_mode, found.tls.inject_ca_bundle, found.history.max_count) == ("off", False, 2_000_000)
    assert objects["Certificate", "driftstamp"]["spec"]["dnsNames"] == ["driftstamp.driftstamp.svc"]


def test_no_wildcard_is_written_to():
    rules = [rule for (kind, _), item in rendered().items() if kind.endswith("Role") for rule in item["rules"]]
    for rule in rules:
        assert "*" not in rule["apiGroups"] + rule["verbs"]
        assert "*" not in rule["resources"] or set(rule["verbs"]) <= {"get", "list", "watch"}


def test_alerts_and_panels_use_metrics_that_exist():
    objects = rendered({"monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True}})
    dashboard = json.loads(objects["ConfigMap", "driftstamp-dashboard"]["data"]["driftstamp.json"])
    text = json.dumps([objects["PrometheusRule", "driftstamp"], dashboard])
    used = set(re.findall(r"(driftstamp_\w+?)(?:_total|_bucket)?\b", text))
    assert used == set(re.findall(r'"(driftstamp_\w+)"', (ROOT / "webhook/server/metrics.py").read_text()))

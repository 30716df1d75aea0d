"""`export --into`, with the real helm and kustomize."""

import json
import os
import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import msgspec
import pytest
import yaml

from tests.sandbox.api import run
from tests.sandbox.objects import CONTAINER, deployment, widget
from tests.sandbox.tools import ROOT, program
from webhook.argo.sources import Sources
from webhook.export.goal import Goal
from webhook.export.patch import git_patch
from webhook.export.place import place
from webhook.export.workspace import workspace
from webhook.fields.document import ABSENT, Document
from webhook.fields.paths import parse
from webhook.model.entry import Target
from webhook.model.errors import InputError
from webhook.model.record import Change

IMAGE = Change(f"{CONTAINER}.image", "replace", "app:1", "app:2")
LIMIT = Change(f"{CONTAINER}.resources.limits.memory", "add", new="1Gi")
VARIABLE = Change(f"{CONTAINER}.env[name=FIX]", "add", new={"name": "FIX", "value": "1"})
REPLICAS = Change("spec.replicas", "replace", 1, 5)
NO_MODE = Change(f"{CONTAINER}.env[name=MODE]", "remove", removed_depth=6)
WEB = yaml.safe_dump(deployment("web", replicas=1), sort_keys=False)


@pytest.fixture(autouse=True)
def programs(monkeypatch, tmp_path_factory):
    folders = [str(Path(program(name)).parent) for name in ("helm", "kubectl")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))
    monkeypatch.setenv("HELM_CACHE_HOME", str(tmp_path_factory.mktemp("helm")))


def write(clone, files):
    for name, content in files.items():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))


def export(clone, changes, *sources, name="web", target=None):
    app = msgspec.convert({"name": "web", "namespace": "shop", "sources": sources}, Sources)
    with workspace(clone) as work:
        notes = place(Goal(target or Target("apps/v1", "Deployment", name, "shop"), changes), work, app)
        work.save()
    return notes


def has(manifest, changes):
    return [Document(manifest).get(change.steps) for change in changes] == [change.new for change in changes]


def built(folder):
    return list(yaml.safe_load_all(run([program("kubectl"), "kustomize", folder]).stdout))


def test_plain_yaml_keeps_all_else(tmp_path):
    others = "# The app\nkind: Service\napiVersion: v1\nmetadata: {name: web}\n---\n"
    write(tmp_path, {"app/all.yaml": others + WEB.replace("app:1", "app:1  # pinned")})
    export(tmp_path, [IMAGE, REPLICAS, VARIABLE], {"path": "app"})
    expected = WEB.replace("app:1", "app:2  # pinned").replace("replicas: 1", "replicas: 5")
    variable = '          value: live\n        - name: FIX\n          value: "1"\n'
    assert (tmp_path / "app/all.yaml").read_text() == others + expected.replace("          value: live\n", variable)


def test_json_keeps_its_layout(tmp_path):
    text = json.dumps({"kind": "List", "items": [deployment("web")]}, indent="\t") + "\n"
    write(tmp_path, {"app/deep/all.json": text})
    with pytest.raises(InputError, match="app has no deployment/web"):
        export(tmp_path, [IMAGE], {"path": "app"})
    export(tmp_path, [IMAGE], {"path": "app", "directory": {"recurse": True, "include": "{*.json,*.yaml}"}})
    assert (tmp_path / "app/deep/all.json").read_text() == text.replace("app:1", "app:2")


def test_nothing_outside_the_clone_is_written(tmp_path):
    write(tmp_path, {"outside/web.yaml": WEB, "clone/app/other.yaml": ""})
    (tmp_path / "clone/app/web.yaml").symlink_to(tmp_path / "outside/web.yaml")
    for path in ("app", "../outside"):
        with pytest.raises(InputError, match="outside the clone"):
            export(tmp_path / "clone", [IMAGE], {"path": path})
    assert (tmp_path / "outside/web.yaml").read_text() == WEB


OVERLAYS = {
    "a base with no namespace": ("web", {}),
    "a prefix, a suffix and a namespace": (
        "prod-web-eu", {"namePrefix": "prod-", "nameSuffix": "-eu", "namespace": "shop"},
    ),
    "transformers that beat a patch": (
        "web", {"images": [{"name": "app", "newTag": "1"}], "replicas": [{"name": "web", "count": 1}]},
    ),
}  # fmt: skip


def overlay(clone, settings):
    base = {"base/web.yaml": WEB, "base/kustomization.yaml": {"resources": ["web.yaml"]}}
    write(
        clone,
        base | {"prod/kustomization.yaml": "# Production\n" + yaml.safe_dump({"resources": ["../base"]} | settings)},
    )


@pytest.mark.parametrize("changes", [[IMAGE, LIMIT, REPLICAS, NO_MODE], [VARIABLE, IMAGE]], ids=["merge", "order"])
@pytest.mark.parametrize("case", OVERLAYS)
def test_an_overlay_gets_a_patch(tmp_path, case, changes):
    name, settings = OVERLAYS[case]
    overlay(tmp_path, settings)
    assert export(tmp_path, changes, {"path": "prod"}, name=name) == []
    (manifest,) = built(tmp_path / "prod")
    assert has(manifest, changes)
    names = [item["name"] for item in Document(manifest).get(parse(f"{CONTAINER}.env")) or ()]
    assert names == (["MODE", "FIX"] if VARIABLE in changes else [])
    assert (tmp_path / "prod/kustomization.yaml").read_text().startswith("# Production\n")
    assert (tmp_path / "base/web.yaml").read_text() == WEB


@pytest.mark.parametrize("case", OVERLAYS)
def test_the_printed_patch_joins_an_overlay_as_the_docs_say(tmp_path, case):
    name, settings = OVERLAYS[case]
    (snippet,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.DOTALL)
    overlay(tmp_path, settings | yaml.safe_load(snippet.replace("prod-web", name)))
    changes = [IMAGE, VARIABLE, REPLICAS]
    write(tmp_path, {"prod/hotfix.yaml": git_patch(Target("apps/v1", "Deployment", name, "shop"), changes, None)[0]})
    assert has(built(tmp_path / "prod")[0], changes)


def test_a_generated_config_map_is_patched_under_its_own_name(tmp_path):
    overlay(tmp_path, {"namePrefix": "prod-", "configMapGenerator": [{"name": "settings", "literals": ["a=1"]}]})
    name, change = built(tmp_path / "prod")[0]["metadata"]["name"], Change("data.a", "replace", "1", "2")
    export(tmp_path, [change], {"path": "prod"}, target=Target("v1", "ConfigMap", name, "shop"))
    assert has(built(tmp_path / "prod")[0], [change])


def test_an_image_that_the_application_sets_is_not_written(tmp_path):
    overlay(tmp_path, {})
    with pytest.raises(InputError, match=r"set by kustomize\.images in the Application"):
        export(tmp_path, [IMAGE], {"path": "prod", "kustomize": {"images": ["app:1"]}})


def test_a_patch_that_the_applications_own_would_beat_is_not_written(tmp_path):
    overlay(tmp_path, {})
    own = {"target": {"kind": "Deployment"}, "patch": "- {op: replace, path: /spec/replicas, value: 2}"}
    with pytest.raises(InputError, match=r"would not give the live value of spec\.replicas"):
        export(tmp_path, [REPLICAS], {"path": "prod", "kustomize": {"patches": [own]}})


def test_of_two_sources_the_last_is_changed_and_an_emptied_map_stays(tmp_path):
    text = yaml.safe_dump(widget("web", selector={"labels": {"a": "1"}}))
    write(tmp_path, {"first/web.yaml": text, "last/web.yaml": text})
    emptied = Change("spec.selector.labels.a", "remove", "1", removed_depth=3)
    export(tmp_path, [emptied], {"path": "first"}, {"path": "last"}, target=Target("example.com/v1", "Widget", "web"))
    assert yaml.safe_load((tmp_path / "last/web.yaml").read_text()) == widget("web", selector={})
    assert (tmp_path / "first/web.yaml").read_text() == text


@pytest.fixture
def chart(tmp_path):
    """The chart that helm itself starts people with."""
    run([program("helm"), "create", tmp_path / "app"])
    write(tmp_path, {"envs/prod.yaml": "# Production\nreplicaCount: 1  # at night too\nfullnameOverride: web\n"})
    return tmp_path


def test_the_values_keys_are_found(chart):
    changes = [
        REPLICAS,
        LIMIT,
        Change(f"{CONTAINER}.image", "replace", new="mirror.example.com:5000/nginx:1.27"),
        Change("spec.template.metadata.annotations.note", "add", new="yes"),
        Change("spec.template.spec.tolerations", "add", new=[{"key": "spot"}]),
        Change(f"{CONTAINER}.livenessProbe.httpGet.path", "replace", "/", "/live"),
        Change(f"{CONTAINER}.readinessProbe.httpGet.path", "remove", "/", ABSENT, removed_depth=6),
    ]
    assert export(chart, changes, {"path": "app", "helm": {"valueFiles": ["../envs/prod.yaml"]}}) == []
    text = (chart / "envs/prod.yaml").read_text()
    assert text.startswith("# Production\nreplicaCount: 5  # at night too\n")
    assert yaml.safe_load(text) == {
        "replicaCount": 5,
        "fullnameOverride": "web",
        "resources": {"limits": {"memory": "1Gi"}},
        "image": {"repository": "mirror.example.com:5000/nginx", "tag": "1.27"},
        "podAnnotations": {"note": "yes"},
        "tolerations": [{"key": "spot"}],
        "livenessProbe": {"httpGet": {"path": "/live"}},
        "readinessProbe": None,
    }


@pytest.mark.parametrize(
    ("changes", "helm", "told"),
    [
        ([REPLICAS, VARIABLE], {}, r"no values key .* controls .*env\[name=FIX\]. The rest takes replicaCount: 5"),
        ([REPLICAS], {"values": "replicaCount: 1"}, "replicaCount is set by helm.values in the Application"),
        ([REPLICAS], {"parameters": [{"name": "replicaCount", "value": "1"}]}, "set by helm.parameters"),
    ],
)
def test_where_no_file_can_give_the_value_the_clone_is_untouched(chart, changes, helm, told):
    before = {file: file.read_bytes() for file in chart.rglob("*") if file.is_file()}
    with pytest.raises(InputError, match=told):
        export(chart, changes, {"path": "app", "helm": {"valueFiles": ["/envs/prod.yaml"]} | helm})
    assert {file: file.read_bytes() for file in chart.rglob("*") if file.is_file()} == before


def test_a_chart_from_a_repository_with_values_from_git(chart, tmp_path_factory):
    served = tmp_path_factory.mktemp("repository")
    run([program("helm"), "package", chart / "app", "--destination", served])
    run([program("helm"), "repo", "index", served])
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    source = {"repoURL": f"http://127.0.0.1:{server.server_port}", "chart": "app", "targetRevision": "0.1.0"}
    try:
        export(chart, [REPLICAS], source | {"helm": {"valueFiles": ["$git/envs/prod.yaml"]}}, {"ref": "git"})
    finally:
        server.shutdown()
    assert "replicaCount: 5" in (chart / "envs/prod.yaml").read_text()

"""Objects of several sizes, and a quick way to fill a cluster as Argo CD would."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.sandbox.api import reference
from tests.sandbox.objects import LAST_APPLIED, TRACKING_ID, config_map, deployment, pod_template, service, widget

# Containers, and variables in each, for reviews of about 9, 22 and 228 KB under client-side apply.
SIZES = {"small": (1, 6), "medium": (2, 20), "large": (8, 83)}


def sized_deployment(name, size):
    containers, variables = SIZES[size]
    template = pod_template(name)
    template["spec"]["containers"] = [
        {
            "name": f"side{index}" if index else "app",
            "image": "example.com/shop/web:1.2.3",
            "env": [{"name": f"SETTING_{number}", "value": f"value-{number}"} for number in range(variables)],
            "ports": [{"name": f"http{index}", "containerPort": 8080 + index}],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        }
        for index in range(containers)
    ]
    return deployment(name, replicas=0, template=template)


def sized_widget(name):
    return widget(name, routes=[{"host": f"host{number}.example.com", "weight": number} for number in range(60)])


def mixed_manifest(number):
    """Deployments, ConfigMaps and Services in turn."""
    name = f"object{number}"
    return (sized_deployment(name, "small"), config_map(name), service(name, clusterIP="None"))[number % 3]


def as_synced(manifest, app, namespace):
    """What Argo CD's client-side apply sends. Create it with Argo CD's field manager."""
    group = manifest["apiVersion"].rpartition("/")[0]
    metadata = manifest["metadata"] | {"namespace": namespace}
    metadata["annotations"] = {TRACKING_ID: f"{app}:{group}/{manifest['kind']}:{namespace}/{metadata['name']}"}
    synced = manifest | {"metadata": metadata}
    metadata["annotations"][LAST_APPLIED] = json.dumps(synced, separators=(",", ":"), sort_keys=True) + "\n"
    return synced


def application(name, resources=0):
    listed = [
        {"version": "v1", "kind": "ConfigMap", "namespace": name, "name": f"c{n}", "status": "Synced"}
        for n in range(resources)
    ]
    source = {"repoURL": "https://git.example.com/platform/apps.git", "path": f"apps/{name}", "targetRevision": "main"}
    spec = {
        "project": "default",
        "source": source,
        "destination": {"server": "https://kubernetes.default.svc", "namespace": name},
    }
    return reference("argoproj.io/v1alpha1", "Application", name, "argocd") | {
        "spec": spec,
        "status": {"resources": listed},
    }


def add_app(box, name, mode=None):
    """An Application that no Argo CD runs, with its namespace."""
    box.kubernetes.stagehand.apply(
        reference("v1", "Namespace", name, labels={"driftstamp.dev/mode": mode} if mode else {})
    )
    box.kubernetes.stagehand.apply(application(name))


def in_threads(client, work, items):
    """`work` gets a client of its own and one item."""
    items = list(items)

    def share(start):
        own = client.using("loadtest")
        return [work(own, item) for item in items[start::4]]

    with ThreadPoolExecutor(4) as pool:
        return [result for results in pool.map(share, range(4)) for result in results]


def create_synced(box, app, manifests):
    synced = [as_synced(manifest, app, app) for manifest in manifests]
    in_threads(box.kubernetes.stagehand, create_as_argo, synced)
    return synced


def create_as_argo(client, manifest):
    return client.create(manifest, fieldManager="argocd-controller")

"""What is fixed about the kinds that Kubernetes and Argo CD themselves bring."""

_BUILT_IN_GROUPS = frozenset(
    f"{name}.k8s.io"
    for name in (
        "admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery",
        "events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling",
        "storage", "storagemigration",
    )
)  # fmt: skip

_IN_CONTAINER: dict[str, tuple[str, ...]] = {
    "env": ("name",),
    "ports": ("containerPort", "protocol"),
    "volumeMounts": ("mountPath",),
    "volumeDevices": ("devicePath",),
}
# The keyed lists of metadata, Pods and Services, by the field that holds them and then by name.
KEYED_LISTS: dict[str, dict[str, tuple[str, ...]]] = {
    "metadata": {"finalizers": (), "ownerReferences": ("uid",)},
    "containers": _IN_CONTAINER,
    "initContainers": _IN_CONTAINER,
    "spec": {
        "containers": ("name",),
        "initContainers": ("name",),
        "ephemeralContainers": ("name",),
        "volumes": ("name",),
        "imagePullSecrets": ("name",),
        "hostAliases": ("ip",),
        "topologySpreadConstraints": ("topologyKey", "whenUnsatisfiable"),
        "ports": ("port", "protocol"),
    },
}
# Client-side apply finds an item by the first of its list's keys alone.
MERGE_KEYS = frozenset(keys[0] for lists in KEYED_LISTS.values() for keys in lists.values() if keys)


def skips_webhooks(group: str) -> bool:
    """Tell whether the API server keeps writes to this group from webhooks, so that none can lock an admin out."""
    return group == "admissionregistration.k8s.io"


def is_argo_kind(group: str, kind: str) -> bool:
    return group == "argoproj.io" and kind in ("Application", "ApplicationSet", "AppProject")


def is_built_in(group: str) -> bool:
    """Tell whether the API server serves the group from Go types, with strategic merge and no definition."""
    return "." not in group or group in _BUILT_IN_GROUPS

"""Names that are stored in clusters. Users depend on them."""

from webhook.fields.paths import fields

GROUP = "driftstamp.dev"
API_VERSION = "driftstamp.dev/v1alpha1"

COPIES_DEFINITION = "recentedits.driftstamp.dev"

NAMESPACE_PATTERN = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"

MODE_LABEL = "driftstamp.dev/mode"
DRIFTED_LABEL = "driftstamp.dev/drifted"
RECORD = "driftstamp.dev/record"
MARKER = "driftstamp.dev/summary"
# Asks the webhook to change the record. The webhook removes it, so it is never stored.
REQUEST = "driftstamp.dev/request"
# Set on a diff's dry run alone. It differs from the marker, which the same dry run has just removed.
PENDING = "driftstamp.dev/pending"
OWN_MANAGER = "driftstamp"

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
TRACKING_ID = "argocd.argoproj.io/tracking-id"
# argocd-agent puts it on what it mirrors from the control plane.
MIRRORED = "argocd.argoproj.io/source-uid"
ARGO_MANAGER = "argocd-controller"
# The second name is the default manager of the requests that Argo CD sends without one.
ARGO_MANAGERS = frozenset({ARGO_MANAGER, "argocd-application-controller"})
# Before a server-side apply, Argo CD takes over all that this manager owns. Held fields move to a name that it leaves.
MIGRATED_MANAGER = "kubectl-client-side-apply"
# The API server's names for owners that it has lost track of.
UNKNOWN_MANAGERS = ("before-first-apply", "ancient-changes")
HELD_SUFFIX = "-held"
# Starts the name of the manager that owns an accepted field. The user and the reason follow.
ACCEPTED_BY = "accepted by "

CHANGE_CAUSE = "kubernetes.io/change-cause"

OWN_ANNOTATIONS = (RECORD, MARKER, REQUEST)
WRITTEN_ANNOTATIONS = (*OWN_ANNOTATIONS, LAST_APPLIED)

METADATA = "f:metadata"
ANNOTATIONS = fields("metadata", "annotations")
LABELS = fields("metadata", "labels")
MARKER_PATH = ANNOTATIONS + fields(MARKER)
TRACKING_PATH = ANNOTATIONS + fields(TRACKING_ID)
LAST_APPLIED_PATH = ANNOTATIONS + fields(LAST_APPLIED)
CHANGE_CAUSE_PATH = ANNOTATIONS + fields(CHANGE_CAUSE)
STAMP_PATHS = (MARKER_PATH, ANNOTATIONS + fields(RECORD), ANNOTATIONS + fields(REQUEST), LABELS + fields(DRIFTED_LABEL))

"""--app, --user, --cluster, --since and --until, and --kind where there is no cluster to resolve names."""

import re
import time

from webhook.cli.options import Options
from webhook.context.identity import glob
from webhook.model.errors import InputError
from webhook.model.times import duration, seconds_at, timestamp

# What people type for the usual kinds.
_SHORT_NAMES = {
    "app": "application",
    "apps": "application",
    "appproj": "appproject",
    "appset": "applicationset",
    "cj": "cronjob",
    "cm": "configmap",
    "crd": "customresourcedefinition",
    "deploy": "deployment",
    "ds": "daemonset",
    "hpa": "horizontalpodautoscaler",
    "ing": "ingress",
    "netpol": "networkpolicy",
    "ns": "namespace",
    "pdb": "poddisruptionbudget",
    "po": "pod",
    "pv": "persistentvolume",
    "pvc": "persistentvolumeclaim",
    "rs": "replicaset",
    "sa": "serviceaccount",
    "sts": "statefulset",
    "svc": "service",
}


class Filters:
    def __init__(self, options: Options) -> None:
        # The tracking id writes `team_shop` for what Argo CD shows as `team/shop`.
        self.app = (options.app or "").replace("/", "_")
        self._user, self._cluster = (
            re.compile(glob(text), re.IGNORECASE) if text else None for text in (options.user, options.cluster)
        )
        self.since = _moment("--since", options.since) if options.since else ""
        self.until = _moment("--until", options.until) if options.until else ""
        if self.until and self.until < self.since:
            raise InputError(f"--until ({self.until}) is before --since ({self.since})")

    def takes_app(self, app: str) -> bool:
        return self.app in ("", app, app.partition("_")[2])

    def takes_cluster(self, name: str) -> bool:
        return self._cluster is None or bool(self._cluster.fullmatch(name))

    def takes(self, when: str, *users: str, last: str = "") -> bool:
        """Tell whether a change is wanted. One that was repeated lasts from `when` to `last`."""
        is_in_time = (last or when) >= self.since and (not self.until or when <= self.until)
        return is_in_time and (self._user is None or any(map(self._user.fullmatch, users)))


def kind_and_name(target: str) -> tuple[str, str]:
    kind, _, name = target.partition("/")
    if not (kind and name):
        raise InputError(f"{target!r} is not KIND/NAME; write it like deploy/web")
    return kind, name


def kinds_meant(wanted: str) -> set[str]:
    """Return, in lower case, each kind that a list such as `deploy,ingresses` may mean."""
    meant = set()
    for typed in wanted.lower().split(","):
        name = typed.strip().partition(".")[0]
        meant |= {
            _SHORT_NAMES.get(name, name),
            name.removesuffix("s"),
            name.removesuffix("es"),
            re.sub("ies$", "y", name),
        }
    return meant


def is_kind_among(kind: str, wanted: str | None) -> bool:
    return not wanted or kind.lower() in kinds_meant(wanted)


def _moment(flag: str, text: str) -> str:
    is_whole_day = flag == "--until" and re.fullmatch(r"\d{4}-\d\d-\d\d", text)
    try:
        moment = (
            seconds_at(f"{text}T23:59:59" if is_whole_day else text) if "-" in text else time.time() - duration(text)
        )
        return timestamp(max(moment, 0))
    except (ValueError, OverflowError, InputError):
        raise InputError(f"{flag}: {text!r} is neither a duration such as 2h nor a date such as 2027-01-31") from None

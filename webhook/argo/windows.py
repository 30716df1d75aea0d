"""A project's sync windows, which can put off an automated sync."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from fnmatch import fnmatchcase
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from cronsim import CronSim, CronSimError
from msgspec import Struct, field

from webhook.argo.application import Application

_GO_DURATION = re.compile(r"([0-9.]+)(ms|h|m|s)")
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


class Window(Struct, rename="camel", frozen=True, gc=False):
    kind: str = ""
    schedule: str = ""
    duration: str = ""
    time_zone: str = ""
    applications: tuple[str, ...] | None = None
    namespaces: tuple[str, ...] | None = None
    clusters: tuple[str, ...] | None = None
    and_operator: bool = False

    def applies_to(self, app: Application) -> bool:
        selectors = (
            (self.applications, [app.name]),
            (self.namespaces, [app.destination_namespace]),
            (self.clusters, [name for name in (app.destination_server, app.destination_name) if name]),
        )
        hits = [any(fnmatchcase(text, glob) for glob in globs for text in texts) for globs, texts in selectors if globs]
        return bool(hits) and (all(hits) if self.and_operator else any(hits))

    def is_active(self, now: float) -> bool:
        length = sum(float(number) * _SECONDS[unit] for number, unit in _GO_DURATION.findall(self.duration))
        local = datetime.fromtimestamp(now, self._zone()).replace(tzinfo=None)
        return next(CronSim(self.schedule.replace("?", "*"), local - timedelta(seconds=length)), local) < local

    def _zone(self) -> tzinfo:
        try:
            return ZoneInfo(self.time_zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            return UTC


class _Spec(Struct):
    syncWindows: tuple[Window, ...] | None = None


class _Project(Struct):
    spec: _Spec = field(default_factory=_Spec)


def parse_windows(project: bytes | msgspec.Raw) -> tuple[Window, ...]:
    return msgspec.json.decode(project, type=_Project).spec.syncWindows or ()


def are_open(windows: tuple[Window, ...], app: Application, now: float) -> bool | None:
    """Tell whether the windows let an automated sync start now. Return None if a schedule can't be read."""
    try:
        states = {(window.kind, window.is_active(now)) for window in windows if window.applies_to(app)}
    except (CronSimError, ValueError, OverflowError):
        return None
    return ("deny", True) not in states and (("allow", True) in states or ("allow", False) not in states)

"""The condition's text, and the write that puts it on an Application."""

import time

from webhook.argo.application import Application
from webhook.cluster.client import MERGE_PATCH, Cluster, api_path
from webhook.model.summary import Listed, Summary
from webhook.model.text import clip, printable
from webhook.model.times import timestamp

TYPE = "ManualEditWarning"
_MOST_FIELDS, _MOST_OF_ONE_OBJECT = 8, 4


def signature(installation: str) -> str:
    """Return the end of this installation's messages. On a hub, each cluster's must leave the others' alone."""
    return f"[{installation[:8]}]"


def message(summaries: list[Summary], app: str, signed: str, *, replaces: bool) -> str:
    """Return who edited what and when, and what becomes of it. Every replica comes to the same text."""
    if not summaries:
        return ""
    parts, room, total = [], _MOST_FIELDS, sum(summary.fields for summary in summaries)
    for summary in sorted(summaries, key=lambda summary: (summary.since, summary.target.place))[:_MOST_FIELDS]:
        shown = summary.changes[: min(room, _MOST_OF_ONE_OBJECT)]
        if room:
            told = "; ".join(_told(change, replaces=replaces) for change in shown)
            parts.append(f"{summary.target.place}: {told or 'too many to list'}.")
        room -= len(shown)
    more = f" And {total - _MOST_FIELDS + room} more." if total > _MOST_FIELDS - room else ""
    counted = "1 field was" if total == 1 else f"{total} fields were"
    return printable(f"{counted} edited by hand. {' '.join(parts)}{more} See: driftstamp list --app {app} {signed}")


def _told(change: Listed, *, replaces: bool) -> str:
    if change.kept:
        until = change.kept.until and f" until {change.kept.until}"
        fate = f"kept by {change.kept.user}{until}: {change.kept.reason}"
    elif change.held:
        fate = f"held: {clip(change.held, 150)}" + (", yet a sync overwrites it" if change.shows or replaces else "")
    else:
        fate = "the next sync reverts it"
    since = change.time and f" since {change.time}"
    return f"{change.path} by {clip(change.user, 100)}{since} ({clip(fate, 200)})"


async def show(hub: Cluster, app: Application, text: str, signed: str) -> None:
    """See that the Application has this installation's condition with this text, or without text has none."""
    ours = [each for each in app.conditions if each.get("type") == TYPE and str(each.get("message")).endswith(signed)]
    if [each["message"] for each in ours] == ([text] if text else []):
        return
    conditions = [each for each in app.conditions if each not in ours]
    conditions += [{"type": TYPE, "message": text, "lastTransitionTime": timestamp(time.time())}] if text else []
    patch = {"metadata": {"resourceVersion": app.version}, "status": {"conditions": conditions or None}}
    path = api_path("argoproj.io/v1alpha1", "applications", app.namespace, app.name)
    await hub.request("PATCH", path, patch, content_type=MERGE_PATCH)

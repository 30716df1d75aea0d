"""Bringing the index back in line with the objects, after writes that the webhook missed."""

from msgspec.structs import replace

from webhook.argo.application import Application
from webhook.argo.tracking import Installation
from webhook.cluster.client import ApiError, Cluster, api_path
from webhook.index.objects import Index, summary_of
from webhook.model.resource import Resource
from webhook.model.summary import Summary
from webhook.model.times import timestamp

# Time for Argo CD to have noticed an edit.
_NOTICED_SECONDS = 30


async def mend(index: Index, cluster: Cluster, argo: Installation, listed: dict[str, Summary]) -> None:
    """`listed` has, by uid, the summary of each drifted object that the server may read."""
    doubtful = {summary.target.uid: summary for summary in listed.values() if summary.fields and index.lacks(summary)}
    for summary in index:
        if not ((found := listed.get(summary.target.uid)) and found.fields):
            doubtful[summary.target.uid] = summary
    refusal = None
    for summary in doubtful.values():
        try:
            # The list may be minutes old, so the object is read again.
            now = await _read(cluster, summary) or by_argo_cd(summary, argo.app(summary.app))
            if now != index.known(summary.target):
                await index.put(now)
        except ApiError as error:
            refusal = error
    if refusal:
        raise refusal


async def _read(cluster: Cluster, summary: Summary) -> Summary | None:
    target = summary.target
    path = api_path(target.api_version, target.resource, target.namespace)
    try:
        raw = await cluster.find_by_listing(path, target.name)
        if raw and (resource := Resource.parse(raw, target.api_version, target.kind)).meta.uid == target.uid:
            return summary_of(resource, target.resource)
    except ApiError as error:
        if error.status == 403:
            return None
        if error.status != 404:
            raise
    return Summary(target)


def by_argo_cd(summary: Summary, app: Application | None) -> Summary:
    """Return what is left of an unreadable object's drift: where Argo CD finds it Synced, nothing that would show."""
    target = summary.target
    if app is None or not app.finds_synced(target.group, target.kind, target.namespace, target.name):
        return summary
    noticed = timestamp(app.compared - _NOTICED_SECONDS) if app.compared else ""
    left = tuple(change for change in summary.changes if not (change.shows and change.time < noticed))
    if left == summary.changes:
        return summary
    kept_since = min((change.kept.time for change in left if change.kept), default="")
    fields = summary.fields - len(summary.changes) + len(left) if left else 0
    return replace(summary, fields=fields, since=left[0].time if left else "", kept_since=kept_since, changes=left)

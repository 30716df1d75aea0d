"""`list` and `show`: the records on live objects."""

from webhook.argo.tracking import Installation
from webhook.cli import terminal
from webhook.cli.drifted import ACCEPTED, Drifted, print_diff, print_items
from webhook.cli.filters import Filters
from webhook.cli.session import Session
from webhook.cli.walk import walk
from webhook.cluster.discovery import Kind
from webhook.context.tracked import track
from webhook.drift.accepted import accepted_changes, has_accepted
from webhook.drift.live import live_drift
from webhook.model import names
from webhook.model.entry import Target
from webhook.model.record import stored_record
from webhook.model.resource import Resource


def recorded(resource: Resource) -> Drifted | None:
    record = stored_record(resource)
    if record is None:
        # The label stands alone where the annotations had no room for a record.
        is_bare = names.DRIFTED_LABEL in resource.labels and names.RECORD not in resource.annotations
        tracked = Installation().track(resource) if is_bare else ""
        return None if isinstance(tracked, str) else Drifted(Target.of(resource), tracked.app_name, [], dropped=1)
    drift = live_drift(resource, record)
    changes, dropped = [change.within_depth() for change in drift.changes], drift.dropped.count if drift.dropped else 0
    return Drifted(Target.of(resource), record.app, changes, dropped=dropped) if drift else None


async def all_recorded(session: Session) -> list[Drifted]:
    filters, items = Filters(session.options), []

    def visit(_: Kind, resource: Resource) -> None:
        if (item := recorded(resource)) and (item := item.narrowed(filters)):
            items.append(item)

    await walk(session, visit, label=f"{names.DRIFTED_LABEL}=true")
    return items


async def _all_accepted(session: Session) -> list[Drifted]:
    filters, items, policy = Filters(session.options), [], await session.policy()
    facts = await session.facts(policy)

    def visit(kind: Kind, resource: Resource) -> None:
        obj = track(resource, resource, kind.plural, policy, facts) if has_accepted(resource) else ""
        if not isinstance(obj, str):
            items.append(Drifted(Target.of(resource), obj.app_name, accepted_changes(obj)).narrowed(filters))

    await walk(session, visit)
    return list(filter(None, items))


async def list_drift(session: Session, accepted: bool) -> int:
    where = f" in {namespace}" if (namespace := await session.namespace()) else ""
    if accepted:
        return print_items(session, await _all_accepted(session), f"no accepted drift is live{where}", ACCEPTED)
    return print_items(session, await all_recorded(session), f"no drift is on record{where}")


async def show(session: Session, target: str) -> int:
    resource = await session.fetch(*await session.locate(target))
    item = recorded(resource)
    item = item and item.narrowed(Filters(session.options))
    if session.options.output != "diff":
        terminal.document(item or Drifted(Target.of(resource), "", []), session.options.output)
    elif item:
        print_diff(item)
    else:
        terminal.line(
            f"{Target.of(resource).place} has no drift on record. `driftstamp history {target}` lists past edits."
        )
    return 0

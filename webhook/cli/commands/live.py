"""`list` and `show`: the records on live objects."""

from webhook.argo.tracking import Installation
from webhook.cli import terminal
from webhook.cli.drifted import Drifted, print_diff, print_items
from webhook.cli.filters import Filters
from webhook.cli.session import Session
from webhook.cli.walk import walk
from webhook.cluster.discovery import Kind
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
    dropped = drift.dropped.count if drift.dropped else 0
    return Drifted(Target.of(resource), record.app, drift.changes, dropped=dropped) if drift else None


async def all_recorded(session: Session) -> list[Drifted]:
    filters, items = Filters(session.options), []

    def visit(_: Kind, resource: Resource) -> None:
        if (item := recorded(resource)) and (item := item.narrowed(filters)):
            items.append(item)

    await walk(session, visit, label=f"{names.DRIFTED_LABEL}=true")
    return items


async def list_drift(session: Session) -> int:
    items = await all_recorded(session)
    namespace = await session.namespace()
    return print_items(
        session, items, f"no drift is on record in {namespace}" if namespace else "no drift is on record"
    )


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

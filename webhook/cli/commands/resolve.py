"""`surface` and `accept`: the two ways to settle drift that Argo CD doesn't see."""

from dataclasses import replace

from webhook.admission.requests import Outcome, Request
from webhook.cli import terminal
from webhook.cli.drifted import value_text
from webhook.cli.filters import Filters
from webhook.cli.restamp import Job, Restamper
from webhook.cli.session import Session
from webhook.cli.walk import walk
from webhook.cluster.discovery import Kind
from webhook.context.write import Write
from webhook.drift import findings
from webhook.fields import paths
from webhook.model import names
from webhook.model.entry import Target
from webhook.model.errors import InputError
from webhook.model.resource import Resource


async def surface(session: Session, target: str | None, everything: bool) -> int:
    options = session.options
    if [bool(target), bool(options.app), everything].count(True) != 1:
        raise InputError("give one of KIND/NAME, --app APP and --all")
    if options.app and not options.namespace:
        session.options = replace(options, all_namespaces=True)
    restamper, filters = await Restamper.open(session), Filters(options)
    jobs: list[Job] = []

    def consider(kind: Kind, resource: Resource) -> None:
        if not (target or names.DRIFTED_LABEL in resource.labels or findings.suspects(resource, restamper.policy)):
            return
        plan = restamper.preview(Job(kind, resource, Request("surface")))
        if isinstance(plan, str):
            if target:
                raise InputError(f"Argo CD does not track {target}: {plan}")
            return
        write, outcome = plan
        if filters.takes_app(write.obj.app_name) and (outcome.changes or outcome.drift.released):
            _print_plan(write, outcome)
            if outcome.drift.origins or outcome.drift.released:
                request = Request("surface", [change.path for change in outcome.changes])
                jobs.append(Job(kind, resource.detached(), request))

    if target:
        kind, namespace, name = await session.locate(target)
        consider(kind, await session.fetch(kind, namespace, name))
    else:
        await walk(session, consider)
    if not jobs:
        terminal.line("There is nothing to surface.")
    elif not options.dry_run and (options.yes or terminal.confirm(f"Change {len(jobs)} objects?")):
        terminal.line(f"Surfaced {await restamper.run(jobs)} objects.")
    return 0


def _print_plan(write: Write, outcome: Outcome) -> None:
    when = "self-heal at once" if write.obj.app and write.obj.app.self_heal else "the next sync"
    terminal.line(f"{Target.of(write.obj.old).place}, Application {write.obj.app_name}", bold=True)
    for change in outcome.changes:
        if change.held:
            terminal.line(f"  stays, held: {change.path} ({change.held})", "yellow")
        else:
            verb = "removed" if change.op == "add" else "reverted"
            terminal.line(f"  {verb} by {when}: {change.path} = {value_text(change, change.new, 80)}", "red")
    if released := outcome.drift.released:
        managers = ", ".join(sorted({change.manager for change in released}))
        terminal.line(f"  {len(released)} fields that Git declares will no longer be shared with {managers}")


async def accept(session: Session, target: str, path: str | None) -> int:
    try:
        wanted = [paths.spell(paths.parse(path))] if path else None
    except paths.PathError as error:
        raise InputError(str(error)) from None
    kind, namespace, name = await session.locate(target)
    restamper = await Restamper.open(session)
    job = Job(kind, await session.fetch(kind, namespace, name), Request("accept", wanted))
    plan = restamper.preview(job)
    if isinstance(plan, str):
        raise InputError(f"Argo CD does not track {target}: {plan}")
    changes = plan[1].changes
    # With no path, this also clears a stamp that lists nothing.
    if not changes and (path or names.DRIFTED_LABEL not in job.resource.labels):
        raise InputError(f"{target} has no drift at {path}" if path else f"{target} has no drift")
    if session.options.dry_run or await restamper.run([job]):
        for change in changes:
            verb = "Would accept" if session.options.dry_run else "Accepted"
            caveat = ". Git declares it, so a sync still reverts it." if change.declared else ""
            terminal.line(f"{verb} {change.path}{caveat}")
    return 0

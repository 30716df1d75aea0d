"""`surface` and `accept`: the two ways to settle drift that Argo CD doesn't see."""

from dataclasses import replace

from webhook.cli import terminal
from webhook.cli.drifted import place, value_text
from webhook.cli.filters import Filters
from webhook.cli.restamp import Job, Restamper
from webhook.cli.session import Session
from webhook.cli.survey import survey
from webhook.cluster.discovery import Kind
from webhook.decisions import findings
from webhook.decisions.requests import Outcome, Request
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
        outcome = restamper.preview(Job(kind, resource, Request("surface")))
        if isinstance(outcome, str):
            if target:
                raise InputError(f"Argo CD does not track {target}: {outcome}")
        elif filters.takes_app(outcome.app) and (outcome.changes or outcome.released):
            _print_plan(restamper, resource, outcome)
            if outcome.drift.fresh or outcome.released:
                request = Request("surface", [change.path for change in outcome.changes])
                jobs.append(Job(kind, resource.detached(), request))

    if target:
        kind, namespace, name = await session.locate(target)
        consider(kind, await session.fetch(kind, namespace, name))
    else:
        await survey(session, consider)
    if not jobs:
        terminal.line("There is nothing to surface.")
    elif not options.dry_run and (options.yes or terminal.confirm(f"Change {len(jobs)} objects?")):
        terminal.line(f"Surfaced {await restamper.run(jobs)} objects.")
    return 0


def _print_plan(restamper: Restamper, resource: Resource, outcome: Outcome) -> None:
    app = restamper.facts.argo.app(outcome.app)
    when = "self-heal at once" if app and app.self_heal else "the next sync"
    terminal.line(f"{place(Target.of(resource))}, Application {outcome.app}", bold=True)
    listed = {change.path: change for change in outcome.drift.changes}
    for change in outcome.changes:
        reason = listed[change.path].held if change.path in listed else "the record has no room for it"
        if reason:
            terminal.line(f"  stays, held: {change.path} ({reason})", "yellow")
        else:
            verb = "removed" if change.op == "add" else "reverted"
            terminal.line(f"  {verb} by {when}: {change.path} = {value_text(change, change.new, 80)}", "red")
    if outcome.released:
        managers = ", ".join(sorted({change.manager for change in outcome.released}))
        terminal.line(f"  {len(outcome.released)} fields that Git declares will no longer be shared with {managers}")


async def accept(session: Session, target: str, path: str | None) -> int:
    try:
        wanted = [paths.spell(paths.parse(path))] if path else None
    except paths.PathError as error:
        raise InputError(str(error)) from None
    kind, namespace, name = await session.locate(target)
    restamper = await Restamper.open(session)
    job = Job(kind, await session.fetch(kind, namespace, name), Request("accept", wanted))
    outcome = restamper.preview(job)
    if isinstance(outcome, str):
        raise InputError(f"Argo CD does not track {target}: {outcome}")
    if not outcome.changes and (path or not outcome.patch):
        raise InputError(f"{target} has no drift" + f" at {path}" * bool(path))
    if session.options.dry_run or await restamper.run([job]):
        for change in outcome.changes:
            verb = "Would accept" if session.options.dry_run else "Accepted"
            terminal.line(f"{verb} {change.path}" + ". Git declares it, so a sync still reverts it." * change.declared)
    return 0

"""`surface` and `accept`: the two ways to settle drift that Argo CD doesn't see."""

from dataclasses import replace

from webhook.admission.previews import Plan
from webhook.admission.requests import Request
from webhook.cli import terminal
from webhook.cli.filters import Filters
from webhook.cli.jobs import Job, in_parallel
from webhook.cli.restamp import Restamper
from webhook.cli.session import Session
from webhook.cli.values import value_text
from webhook.cli.walk import walk
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Kind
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
    # With nobody to ask, a dry run would only double the requests. Such jobs are done first and told of afterwards.
    is_agreed = options.yes and not options.dry_run
    candidates: list[Job] = []
    at_once: list[Job] = []

    def consider(kind: Kind, resource: Resource) -> None:
        if names.DRIFTED_LABEL in resource.labels or findings.suspects(resource, restamper.policy):
            plan = restamper.local_plan(job := Job(kind, resource.detached(), Request("surface")))
            if filters.takes_app(plan.app) and (plan.changes or plan.unlisted or plan.released):
                is_sure = is_agreed and plan.has_effect and restamper.knows_enough(job)
                (at_once if is_sure else candidates).append(job)

    async def planned(job: Job) -> Plan:
        try:
            return await restamper.plan(job)
        except ApiError as error:
            session.problems.append(f"{Target.of(job.resource).place}: {error}")
            return Plan()

    async def done(job: Job) -> bool:
        if stored := await restamper.attempt(job):
            with terminal.beside_progress():
                _print_plan(job.resource, restamper.outcome(job, stored))
        return stored is not None

    if target:
        kind, namespace, name = await session.locate(target)
        candidates.append(Job(kind, await session.fetch(kind, namespace, name), Request("surface")))
    else:
        await walk(session, consider, is_strict=True)
    jobs = []
    for job, plan in zip(candidates, await in_parallel(planned, candidates), strict=True):
        if target and plan.untracked:
            raise InputError(f"Argo CD does not track {target}: {plan.untracked}")
        if plan.changes or plan.unlisted or plan.released:
            _print_plan(job.resource, plan)
        if plan.has_effect:
            jobs.append(job)
    if not (jobs or at_once):
        terminal.line("There is nothing to surface.")
    elif not options.dry_run and (options.yes or terminal.confirm(f"Change {len(jobs)} objects?")):
        count = sum(await in_parallel(done, at_once)) + await restamper.run(jobs)
        terminal.line(f"Surfaced {count} objects.")
    return 0


def _print_plan(resource: Resource, plan: Plan) -> None:
    terminal.line(f"{Target.of(resource).place}, Application {plan.app}", bold=True)
    for index, change in enumerate(plan.changes):
        if index in plan.prospects:
            terminal.line(f"  held: {change.path} ({change.held}). {plan.prospects[index]}", "yellow")
        elif change.held:
            terminal.line(f"  stays, held: {change.path} ({change.held})", "yellow")
        else:
            verb = "removed" if change.op == "add" else "reverted"
            terminal.line(f"  {verb} by {plan.revert}: {change.path} = {value_text(change, change.new, 80)}", "red")
    if plan.unlisted:
        terminal.line(f"  {plan.unlisted} more fields stay, held: the record has no room for them", "yellow")
    if plan.released:
        managers = ", ".join(plan.released_by)
        terminal.line(f"  {plan.released} fields that Git declares will no longer be shared with {managers}")


async def accept(session: Session, target: str, path: str | None, reason: str) -> int:
    try:
        wanted = [paths.spell(paths.parse(path))] if path else None
    except paths.PathError as error:
        raise InputError(str(error)) from None
    kind, namespace, name = await session.locate(target)
    restamper = await Restamper.open(session)
    job = Job(kind, await session.fetch(kind, namespace, name), Request("accept", wanted, reason=reason))
    job.request.check()
    plan = await restamper.plan(job)
    if plan.untracked:
        raise InputError(f"Argo CD does not track {target}: {plan.untracked}")
    if plan.refusal:
        raise InputError(plan.refusal)
    # With no path, this also clears a stamp that lists nothing.
    if not plan.has_effect and (path or names.DRIFTED_LABEL not in job.resource.labels):
        raise InputError(f"{target} has no drift at {path}" if path else f"{target} has no drift")
    if session.options.dry_run or await restamper.run([job]):
        for change in plan.changes:
            verb = "Would accept" if session.options.dry_run else "Accepted"
            caveat = ". Git declares it, so a sync still reverts it." if change.declared else ""
            terminal.line(f"{verb} {change.path}{caveat}")
    return 0

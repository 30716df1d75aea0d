"""`cleanup`: takes driftstamp's marks off every object."""

from webhook.admission.requests import Request
from webhook.argo.application import Application, parse_application
from webhook.cli import terminal
from webhook.cli.jobs import Job
from webhook.cli.restamp import Restamper
from webhook.cli.session import Session
from webhook.cli.walk import walk
from webhook.cluster.client import ApiError, Cluster, api_path
from webhook.cluster.discovery import Kind
from webhook.index import warning
from webhook.model import names
from webhook.model.entry import Target
from webhook.model.resource import Resource

_TRIES = 8


def _is_marked(resource: Resource) -> bool:
    return (
        names.DRIFTED_LABEL in resource.labels
        or any(name in resource.annotations for name in names.OWN_ANNOTATIONS)
        # A run that was interrupted between its two writes is still listed as an owner.
        or any(
            entry.manager == names.OWN_MANAGER and entry.claims(names.LAST_APPLIED_PATH) for entry in resource.managers
        )
    )


async def cleanup(session: Session) -> int:
    options, marked = session.options, dict[str, Job]()

    def visit(kind: Kind, resource: Resource) -> None:
        if _is_marked(resource) and resource.meta.uid not in marked:
            with terminal.beside_progress():
                terminal.line(Target.of(resource).place)
            marked[resource.meta.uid] = Job(kind, resource.detached(), Request("cleanup"))

    await walk(session, visit, label=names.DRIFTED_LABEL, is_strict=True)
    # Copies on ReplicaSets have no label. Without one there is no record, and so the metadata is enough.
    await walk(session, visit, label="!" + names.DRIFTED_LABEL, metadata_only=True, is_strict=True)
    jobs = list(marked.values())
    if not jobs:
        terminal.line("No object carries a stamp.")
    elif not options.dry_run and (options.yes or terminal.confirm(f"Remove the stamps from {len(jobs)} objects?")):
        restamper = await Restamper.open(session)
        # Parents first: a Deployment's controller copies its stamp onto the ReplicaSet again.
        done = 0
        for has_owner in (False, True):
            batch = [job for job in jobs if bool(job.resource.meta.owner_references) == has_owner]
            done += await restamper.run(batch)
        terminal.line(f"Cleaned {done} objects.")
    else:
        return 0
    if not (options.dry_run or options.kind or options.selector or session.problems):
        await _remove_conditions(session)
    return 0


async def _remove_conditions(session: Session) -> None:
    """Take the warning off the Applications that deploy to the cleaned namespaces."""
    facts, namespace = await session.facts(await session.policy()), await session.namespace()
    for app in facts.argo.apps.values() if facts.installation else ():
        try:
            if namespace in ("", app.destination_namespace):
                await _remove_condition(
                    session.hub or await session.cluster(), app, warning.signature(facts.installation)
                )
        except ApiError as error:
            session.problems.append(f"Application {app.name} keeps its {warning.TYPE}: {error}")


async def _remove_condition(hub: Cluster, app: Application, signature: str) -> None:
    """Argo CD writes to its Applications all the time, so the copy in hand may be out of date."""
    path = api_path("argoproj.io/v1alpha1", "applications", app.namespace)
    for tries_left in reversed(range(_TRIES)):
        try:
            return await warning.show(hub, app, "", signature)
        except ApiError as error:
            if error.status != 409 or not tries_left:
                raise
        if raw := await hub.find_by_listing(path, app.name):
            app = parse_application(raw)
    return None

"""`scan`: drift that no webhook saw."""

from pathlib import Path

from webhook.cli import saved, terminal
from webhook.cli.drifted import Drifted, print_items
from webhook.cli.filters import Filters
from webhook.cli.session import Session
from webhook.cli.survey import survey
from webhook.decisions import findings
from webhook.decisions.drift import live_drift
from webhook.decisions.facts import Facts
from webhook.decisions.policy import Policy
from webhook.decisions.subject import subject_of
from webhook.model.entry import Target
from webhook.model.errors import InputError
from webhook.model.resource import Resource


class _Scan:
    def __init__(self, policy: Policy, facts: Facts, filters: Filters) -> None:
        self._policy, self._facts, self._filters = policy, facts, filters
        self.items: list[Drifted] = []
        self.tracked = self.blind = 0

    def visit(self, plural: str, resource: Resource) -> None:
        if isinstance(self._facts.argo.track(resource), str):
            return
        self.tracked += 1
        self.blind += not resource.managers
        if not findings.suspects(resource, self._policy):
            return
        subject = subject_of(resource, resource, plural, self._policy, self._facts)
        assert not isinstance(subject, str)
        foreign, shared = findings.find(subject, self._policy)
        # managedFields name no users, but a record may.
        users = {change.path: change.user for change in live_drift(resource, subject.stored).changes}
        for change in foreign:
            change.user = users.get(change.path, "")
        if item := Drifted(Target.of(resource), subject.tracked.app_name, foreign, shared).narrowed(self._filters):
            self.items.append(item)


async def scan(session: Session, files: tuple[Path, ...]) -> int:
    options, filters = session.options, Filters(session.options)
    policy = await session.policy(offline=bool(files))
    if files:
        if options.selector:
            raise InputError("--selector needs a cluster; pass it to kubectl when you save the file")
        resources = [resource for file in files for resource in saved.read_objects(file)]
        facts, plurals = saved.facts_in(resources, policy.settings)
        result = _Scan(policy, facts, filters)
        for resource in resources:
            if options.namespace in (None, resource.meta.namespace) and saved.is_kind_among(
                resource.kind, options.kind
            ):
                result.visit(plurals.get((resource.group, resource.kind), ""), resource)
    else:
        result = _Scan(policy, await session.facts(policy), filters)
        await survey(session, lambda kind, resource: result.visit(kind.plural, resource))
    if result.blind:
        terminal.note(f"{result.blind} tracked objects have no managedFields, so nothing can be told of them")
    where = "" if files or options.all_namespaces else f" in {await session.namespace()} (-A scans every namespace)"
    return print_items(session, result.items, f"no findings in {result.tracked} tracked objects{where}", by_tool=True)

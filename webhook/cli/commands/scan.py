"""`scan`: drift that no webhook saw, or the objects that people made by hand."""

from pathlib import Path

from webhook.argo import claims
from webhook.cli import saved_dumps, terminal
from webhook.cli.drifted import BY_TOOL, HAND_MADE, Drifted, print_items
from webhook.cli.filters import Filters, is_kind_among
from webhook.cli.session import Session
from webhook.cli.walk import alone, walk
from webhook.context.beside import beside
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.tracked import track
from webhook.drift import findings
from webhook.drift.live import live_drift
from webhook.model.entry import Target
from webhook.model.errors import InputError
from webhook.model.record import Change
from webhook.model.resource import Resource


class _Scan:
    def __init__(self, policy: Policy, facts: Facts, filters: Filters, *, hand_made: bool) -> None:
        self._policy, self._facts, self._filters = policy, facts, filters
        self.visit = self._look_for_maker if hand_made else self._look_for_drift
        self.items: list[Drifted] = []
        self.tracked = self.blind = 0

    def _look_for_maker(self, plural: str, resource: Resource) -> None:
        argo, maker = self._facts.argo, findings.maker(resource, self._policy)
        if maker and isinstance(claims.claim(argo, resource), str) and (near := beside(argo, resource, "CREATE")):
            made = Change("metadata.name", "add", new=resource.meta.name, manager=maker.tool, time=maker.time or "")
            if item := Drifted(Target.of(resource), near.app_name, [made]).narrowed(self._filters):
                self.items.append(item)

    def _look_for_drift(self, plural: str, resource: Resource) -> None:
        if isinstance(claims.claim(self._facts.argo, resource), str):
            return
        self.tracked += 1
        self.blind += not resource.managers
        if not findings.suspects(resource, self._policy):
            return
        obj = track(resource, resource, plural, self._policy, self._facts)
        assert not isinstance(obj, str)
        foreign, co_owned = findings.find(obj, self._policy)
        # managedFields name no users, but a record may.
        users = {change.path: change.user for change in live_drift(resource, obj.record).changes}
        foreign = [change.but(user=users.get(change.path, "")) for change in foreign]
        if item := Drifted(Target.of(resource), obj.app_name, foreign, co_owned).narrowed(self._filters):
            self.items.append(item)


async def scan(session: Session, files: tuple[Path, ...], hand_made: bool) -> int:
    options, filters = session.options, Filters(session.options)
    policy = await session.policy(offline=bool(files))
    if files:
        if options.selector:
            raise InputError("--selector needs a cluster; pass it to kubectl when you save the file")
        resources = [resource for file in files for resource in saved_dumps.read_objects(file)]
        facts, plurals = saved_dumps.facts_in(resources, policy.settings)
        result = _Scan(policy, facts, filters, hand_made=hand_made)
        for resource in resources:
            if options.namespace in (None, resource.meta.namespace) and is_kind_among(resource.kind, options.kind):
                with alone(session, resource):
                    result.visit(plurals.get((resource.group, resource.kind), ""), resource)
    else:
        result = _Scan(policy, await session.facts(policy), filters, hand_made=hand_made)
        session.note_unknown("all namespaces count" if hand_made else "ignored fields and defaults may be listed")
        await walk(session, lambda kind, resource: result.visit(kind.plural, resource))
    if result.blind:
        terminal.note(f"{result.blind} tracked objects have no managedFields, so nothing can be told of them")
    where = "" if files or options.all_namespaces else f" in {await session.namespace()} (-A scans every namespace)"
    if hand_made:
        return print_items(session, result.items, f"no hand-made objects{where}", HAND_MADE)
    return print_items(session, result.items, f"no findings in {result.tracked} tracked objects{where}", BY_TOOL)

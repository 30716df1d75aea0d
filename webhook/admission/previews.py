"""Questions that a command puts to the webhook in a dry run. Most users may not read what the answer rests on."""

from msgspec import Struct

from webhook.admission import explanation, messages, requests
from webhook.admission.assess import assess, with_fates
from webhook.admission.requests import Request, carry_out, refusal
from webhook.argo import forecast
from webhook.argo.sources import Sources
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.write import Write, identify
from webhook.drift.live import Drift, live_drift
from webhook.fate import keeping
from webhook.fate.room import RESERVE, free_bytes
from webhook.model.record import Change
from webhook.model.review import Review, UserInfo
from webhook.model.shrink import shrink


class Plan(Struct, omit_defaults=True):
    """What a request would do to one object."""

    app: str = ""
    # Why there is no Application.
    untracked: str = ""
    # Why the caller may not ask for it.
    refusal: str = ""
    changes: list[Change] = []
    # How many more changes there are than fit into the answer.
    unlisted: int = 0
    # What becomes of the held changes that a sync doesn't leave, by their place in `changes`.
    # For `keep`, why one can't be kept.
    prospects: dict[int, str] = {}
    # Who reverts what is handed over, and when.
    revert: str = ""
    # How many fields stop being shared with other managers, and with which.
    released: int = 0
    released_by: list[str] = []
    has_effect: bool = False


def plan(request: Request, write: Write | str, policy: Policy, decided: Drift | None = None) -> Plan:
    """Return what a request would do. Once it is done, `decided` has the fates that it came to."""
    if isinstance(write, str):
        return Plan(untracked=write)
    if request.action == "keep":
        return _keep_plan(requests.keeping(request, write))
    drift, changes = carry_out(request, write, policy)
    changes = changes if decided is None else _as_recorded(changes, write, decided)
    listed = shrink(changes, (free_bytes(write) - RESERVE) // 2)
    prospects = {index: messages.prospect(write, change) for index, change in enumerate(listed) if change.held}
    revert = forecast.revert(write.obj.app, write.obj.argo, write.now)
    return Plan(
        write.obj.app_name,
        changes=listed,
        unlisted=len(changes) - len(listed),
        prospects={index: told for index, told in prospects.items() if told != messages.STAYS},
        revert=f"{revert.by} {revert.when}".strip(),
        released=len(drift.released),
        released_by=sorted({change.manager for change in drift.released}),
        has_effect=bool(drift.origins or drift.released or drift.let_go),
    )


def _as_recorded(planned: list[Change], write: Write, decided: Drift) -> list[Change]:
    """Return the planned changes that came onto the record, with their fates there, and any other that did."""
    recorded = {change.path for change in decided.changes}
    known = {change.path for change in planned + live_drift(write.obj.old, write.obj.record).changes}
    listed = [change for change in planned if decided.dropped or change.path in recorded]
    return with_fates(listed, decided) + [change for change in decided.changes if change.path not in known]


def _keep_plan(write: Write) -> Plan:
    changes = assess(write).drift.changes
    refusals = {
        index: why
        for index, change in enumerate(changes)
        if not change.kept and (why := keeping.refusal(change, write))
    }
    return Plan(write.obj.app_name, changes=[change.without_values("size") for change in changes], prospects=refusals)


def answer(
    request: Request, review: Review, policy: Policy, facts: Facts, now: float
) -> Struct | explanation.Explanation:
    if request.action == "sources":
        return review.sources or Sources()
    if request.action != "explain":
        write = identify(review, policy, facts, now)
        why_not = "" if isinstance(write, str) else refusal(request, write)
        return Plan(refusal=why_not) if why_not else plan(request, write, policy)
    user = request.user or UserInfo(review.user, review.groups)
    edit = explanation.sample_edit(review.old, review.request.resource.resource, user, request.manager)
    return explanation.explain(edit, policy, facts, now)

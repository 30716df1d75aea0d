"""Questions that a command puts to the webhook in a dry run. Most users may not read what the answer rests on."""

from msgspec import Struct

from webhook.admission import explanation, messages
from webhook.admission.requests import Request, carry_out, refusal
from webhook.argo import forecast
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.write import Write, identify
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
    prospects: dict[int, str] = {}
    # Who reverts what is handed over, and when.
    revert: str = ""
    # How many fields stop being shared with other managers, and with which.
    released: int = 0
    released_by: list[str] = []
    has_effect: bool = False


def plan(request: Request, write: Write | str, policy: Policy) -> Plan:
    if isinstance(write, str):
        return Plan(untracked=write)
    drift, changes = carry_out(request, write, policy)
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
        has_effect=bool(drift.origins or drift.released or drift.kept),
    )


def answer(
    request: Request, review: Review, policy: Policy, facts: Facts, now: float
) -> Plan | explanation.Explanation:
    if request.action != "explain":
        write = identify(review, policy, facts, now)
        why_not = "" if isinstance(write, str) else refusal(request, write)
        return Plan(refusal=why_not) if why_not else plan(request, write, policy)
    user = request.user or UserInfo(review.user, review.groups)
    edit = explanation.sample_edit(review.old, review.request.resource.resource, user, request.manager)
    return explanation.explain(edit, policy, facts, now)

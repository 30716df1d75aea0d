"""The settings of an Application that make every edit to some of its objects held."""

from collections.abc import Iterator

from webhook.argo import forecast
from webhook.argo.application import Application
from webhook.argo.ignore import can_run, hides_annotation
from webhook.argo.sync import FORCE, RESPECT_IGNORED
from webhook.argo.tracking import Installation
from webhook.context.policy import Policy
from webhook.model import names
from webhook.model.resource import Resource

_ANY_OBJECT = Resource.from_json({"metadata": {}})


def forced_holds(app: Application, argo: Installation, policy: Policy, now: float) -> Iterator[tuple[str, str]]:
    """Yield which edits are held and why, each with the change to the Application that lifts the hold."""
    if FORCE in app.sync_options:
        yield "all edits are held, since a sync may delete objects", f"remove {FORCE} from its syncOptions"
    for rule in argo.all_ignore_rules(app):
        for group, kind in sorted(app.kinds):
            if not rule.is_about(group, kind):
                continue
            held = f"edits to {kind} {rule.name} are held" if rule.name else f"edits to a {kind} are held"
            if not can_run(rule):
                yield f"{held}, since a jq expression in ignoreDifferences is not run", "write it as a plain path"
            elif hides_annotation([rule], _ANY_OBJECT, [names.MARKER]):
                yield f"{held}, since ignoreDifferences hides the marker", "ignore single annotations, not all"
            elif (
                policy.for_kind(group, kind).sensitive
                and rule.reaches_past_metadata
                and RESPECT_IGNORED not in app.sync_options
            ):
                yield (
                    f"{held} if it has ignored sensitive values, which a sync resets",
                    f"add {RESPECT_IGNORED} to its syncOptions",
                )
    # What one look at the Application doesn't show is no setting, and the webhook may have seen it.
    if (effect := forecast.side_effect(app, argo, None, now)) and effect is not forecast.UNSEEN:
        yield f"edits are held, since the sync that one starts {effect.what}", effect.remedy

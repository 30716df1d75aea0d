"""What a decision knows about the cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from webhook.argo.tracking import Installation
from webhook.context.schemas import CustomKind
from webhook.context.unlocks import Unlock
from webhook.model import names


@dataclass
class Facts:
    argo: Installation = field(default_factory=Installation)
    # The mode label of each namespace that has one, as it was typed.
    mode_labels: Mapping[str, str] = field(default_factory=dict)
    # By `plural.group`.
    custom_kinds: Mapping[str, CustomKind] = field(default_factory=dict)
    unlocks: Mapping[str, Unlock] = field(default_factory=dict)

    @property
    def installation(self) -> str:
        """What tells this cluster's driftstamp from another's: the uid of a definition that an uninstall leaves."""
        found = self.custom_kinds.get(names.COPIES_DEFINITION)
        return found.uid if found else ""

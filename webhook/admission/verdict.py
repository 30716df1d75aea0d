"""The answer to a review, and the work that follows it."""

from dataclasses import dataclass, field

from webhook.handover.patch import Patch
from webhook.model.ends import Ending
from webhook.model.entry import Entry
from webhook.model.review import Review
from webhook.model.summary import Summary


@dataclass(frozen=True, slots=True)
class Verdict:
    # One of a few words, for metrics.
    decision: str = "allowed"
    patch: Patch = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    denial: str = ""
    entry: Entry | None = None
    # The record that the committed object must carry if this review was the one that wrote it.
    record: str | None = None
    # A scale, to be judged again on its parent once it has committed.
    scale: Review | None = None
    # The recorded changes that the write ends.
    endings: list[Ending] = field(default_factory=list)
    # The drift that the write leaves.
    summary: Summary | None = None
    # For a denial, a digest that is the same for each retry.
    attempt: str = ""

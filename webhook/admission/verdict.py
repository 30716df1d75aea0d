"""The answer to a review, and the work that follows it."""

from msgspec import Struct

from webhook.handover.patch import Patch
from webhook.model.ends import Ending
from webhook.model.entry import Entry
from webhook.model.review import Review
from webhook.model.summary import Summary


class Verdict(Struct, frozen=True):
    # One of a few words, for metrics.
    decision: str = "allowed"
    patch: Patch = []
    warnings: list[str] = []
    denial: str = ""
    entry: Entry | None = None
    # The record that the committed object must carry if this review was the one that wrote it.
    record: str | None = None
    # A scale, to be judged again on its parent once it has committed.
    scale: Review | None = None
    # The recorded changes that the write ends.
    endings: list[Ending] = []
    # The drift that the write leaves.
    summary: Summary | None = None
    # For a denial, a digest that is the same for each retry.
    attempt: str = ""

"""The parts of a container image's reference."""

from typing import NamedTuple

from webhook.fields.paths import fields
from webhook.model.record import Change


class Image(NamedTuple):
    repository: str
    tag: str
    digest: str

    @classmethod
    def parse(cls, text: str) -> "Image":
        rest, _, digest = text.partition("@")
        repository, colon, tag = rest.rpartition(":")
        # A colon before the last slash starts the registry's port.
        return cls(repository, tag, digest) if colon and "/" not in tag else cls(rest, "", digest)


def is_image(change: Change) -> bool:
    return change.steps[-1:] == fields("image") and isinstance(change.new, str)

"""The fields that the random runs write."""

from dataclasses import dataclass

from webhook.fields.document import ABSENT, Document, is_empty
from webhook.fields.paths import parse


@dataclass(frozen=True)
class Field:
    path: str
    # Makes a value that no earlier step has used.
    value: object = "v{}".format
    default: object = ABSENT
    # Git may declare and drop it: its parent is always in Git, so dropping it takes nothing else along.
    in_git: bool = False
    for_controllers: bool = True

    def read(self, manifest):
        return Document(manifest).get(parse(self.path))

    def write(self, manifest, value, git=None):
        """ABSENT removes it, and the maps and lists that this leaves empty, unless `git` has them."""
        document, path = Document(manifest), parse(self.path)
        if value is not ABSENT:
            document.put(path, value)
            return
        document.drop(path)
        while is_empty(document.get(path := path[:-1])) and Document(git or {}).get(path) is ABSENT:
            document.drop(path)


def number(count):
    return count + 100

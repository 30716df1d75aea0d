"""The kinds that a cluster serves, and kubectl's ways of naming them."""

from typing import NamedTuple

import orjson

from webhook.cluster.client import Cluster, api_path
from webhook.model.errors import InputError

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class Kind(NamedTuple):
    api_version: str
    kind: str
    plural: str
    is_namespaced: bool
    aliases: frozenset[str]

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}".removesuffix(".")

    def path(self, namespace: str = "", name: str = "") -> str:
        return api_path(self.api_version, self.plural, namespace if self.is_namespaced else "", name)

    def is_called(self, text: str) -> bool:
        name, _, group = text.lower().partition(".")
        version = self.api_version.rpartition("/")[2]
        return name in self.aliases and group in ("", self.group, f"{version}.{self.group}")


class Catalogue(NamedTuple):
    kinds: list[Kind]
    # API versions whose server doesn't answer, so that their kinds are not known.
    down: list[str]

    def resolve(self, text: str) -> Kind:
        """Return the kind that kubectl would take for a name: the first, as discovery lists groups by priority."""
        for kind in self.kinds:
            if kind.is_called(text):
                return kind
        raise InputError(f"the cluster has no kind called {text!r}")


async def discover(cluster: Cluster) -> Catalogue:
    catalogue = Catalogue([], [])
    for root in ("/api", "/apis"):
        listing = orjson.loads(await cluster.request("GET", root, accept=_AGGREGATED))
        for group in listing.get("items", ()):
            seen = set()
            for version in group.get("versions", ()):
                api_version = f"{group['metadata'].get('name', '')}/{version['version']}".removeprefix("/")
                if version.get("freshness") == "Stale":
                    catalogue.down.append(api_version)
                    continue
                for entry in version.get("resources", ()):
                    plural = entry["resource"]
                    if plural not in seen and {"list", "patch"} <= set(entry.get("verbs", ())):
                        seen.add(plural)
                        kind = entry["responseKind"]["kind"]
                        aliases = frozenset({plural, kind.lower(), *entry.get("shortNames", ())})
                        catalogue.kinds.append(Kind(api_version, kind, plural, entry["scope"] == "Namespaced", aliases))
    return catalogue

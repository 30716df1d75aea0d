"""The settings file. docs/settings.md describes it."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
import yaml
from msgspec import Meta, Struct, field
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from webhook.fields import paths
from webhook.model import names
from webhook.model.errors import InputError
from webhook.model.times import duration
from webhook.model.yaml_input import checked

Mode = Literal["off", "audit", "surface", "block"]
MODES: tuple[Mode, ...] = get_args(Mode)

Positive = Annotated[int, Meta(gt=0)]
Word = Annotated[str, Meta(min_length=1)]
NamespaceName = Annotated[str, Meta(pattern=names.NAMESPACE_PATTERN)]

_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(?:([KMG])(i?))?B?", re.IGNORECASE)
_SMALLEST_HISTORY = 128 * 1024
_LARGEST_FILE = 1024 * 1024  # what a ConfigMap holds


class Section(Struct, rename="camel", forbid_unknown_fields=True, frozen=True):
    pass


def _check_durations(**values: str) -> None:
    for name, text in values.items():
        try:
            if duration(text) <= 0:
                raise ValueError(f"{name} must be longer than zero")
        except InputError as error:
            raise ValueError(f"{name}: {error}") from None


class IdentityClass(Section, frozen=True):
    users: tuple[Word, ...] = ()
    groups: tuple[Word, ...] = ()
    managers: tuple[Word, ...] = ()


class Identities(Section, frozen=True):
    """The classes of identity, in the order in which they are tried."""

    argocd: IdentityClass = IdentityClass()
    ui: IdentityClass = IdentityClass()
    agents: IdentityClass = IdentityClass()
    people: IdentityClass = IdentityClass()
    shared: IdentityClass = IdentityClass()
    pipelines: IdentityClass = IdentityClass()
    controllers: IdentityClass = IdentityClass()


class KindRule(Section, frozen=True):
    kind: Word
    group: str = "*"


class FieldRule(Section, frozen=True):
    """Names some fields of some kinds. Without paths, it covers all of a kind but its metadata."""

    kind: Word = "*"
    group: str = "*"
    paths: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.kind == self.group == "*" and not self.paths:
            raise ValueError("a rule needs a kind, a group or paths")
        for path in self.paths:
            paths.parse(path, wildcards=True)


class ArgoCD(Section, frozen=True):
    namespace: NamespaceName = "argocd"
    hub_kubeconfig: str = ""
    version: Annotated[str, Meta(pattern=r"^(v?[0-9]+\.[0-9]+.*)?$")] = ""
    repair_diff: bool = True


class Block(Section, frozen=True):
    exempt_groups: tuple[Word, ...] = ()
    max_unlock: str = "4h"
    creates: bool = False

    def __post_init__(self) -> None:
        _check_durations(maxUnlock=self.max_unlock)


class History(Section, frozen=True):
    max_age: str = "400d"
    max_bytes: str | int = "256Mi"
    max_count: Positive = 100_000
    team_max_age: str = "30d"
    queue_size: Positive = 10_000
    sweep_interval: str = "10m"

    def __post_init__(self) -> None:
        _check_durations(maxAge=self.max_age, teamMaxAge=self.team_max_age, sweepInterval=self.sweep_interval)
        if self.budget < _SMALLEST_HISTORY:
            raise ValueError("maxBytes must be at least 128Ki")

    @property
    def budget(self) -> int:
        """`maxBytes` as a number."""
        if not (size := _SIZE.fullmatch(str(self.max_bytes))):
            raise ValueError(f"maxBytes: {self.max_bytes!r} is not a size; write it like 256Mi or 1G")
        number, unit, is_binary = size.groups()
        return int(float(number) * (1024 if is_binary else 1000) ** " KMG".index((unit or " ").upper()))


class Notify(Section, frozen=True):
    format: Literal["slack", "json"] = "slack"
    routine: bool = False
    # The address is a credential, so it comes from a mounted Secret.
    url_file: str = ""


class Archive(Section, frozen=True):
    # The address holds a password, so it comes from a mounted Secret.
    url_file: str = ""


class Tls(Section, frozen=True):
    directory: str = ""
    inject_ca_bundle: bool = True
    ca_lifetime: str = "3650d"
    leaf_lifetime: str = "90d"
    overlap: str = "10m"
    client_ca_file: str = ""
    client_names: tuple[Word, ...] = ()

    def __post_init__(self) -> None:
        _check_durations(caLifetime=self.ca_lifetime, leafLifetime=self.leaf_lifetime, overlap=self.overlap)
        if duration(self.overlap) * 6 > duration(self.ca_lifetime):
            raise ValueError("caLifetime must be at least six times overlap")
        if self.client_names and not self.client_ca_file:
            raise ValueError("clientNames needs clientCaFile")


class Rules(Section, frozen=True):
    """The parts of the settings that add to built-in lists."""

    identities: Identities = Identities()
    routine: tuple[FieldRule, ...] = ()
    sensitive: tuple[FieldRule, ...] = ()
    hold: tuple[FieldRule, ...] = ()


class Settings(Rules, frozen=True):
    default_mode: Mode = "surface"
    cluster_name: Annotated[str, Meta(max_length=253)] = ""
    namespace: NamespaceName = "driftstamp"
    unstamped: tuple[KindRule, ...] = ()
    argocd: ArgoCD = field(default_factory=ArgoCD)
    block: Block = field(default_factory=Block)
    history: History = field(default_factory=History)
    notify: Notify = field(default_factory=Notify)
    archive: Archive = field(default_factory=Archive)
    tls: Tls = field(default_factory=Tls)
    shutdown_delay: str = "5s"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def __post_init__(self) -> None:
        _check_durations(shutdownDelay=self.shutdown_delay)
        if self.archive.url_file and not self.cluster_name:
            raise ValueError("archive.urlFile needs clusterName, which tells this cluster's entries from the others'")


def load_settings(file: Path | None) -> Settings:
    if file is None:
        return Settings()
    try:
        with file.open("rb") as stream:
            content = stream.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"can't read the settings in {file}: {error.strerror}") from None
    if len(content) > _LARGEST_FILE:
        raise InputError(f"{file} is larger than 1 MiB, the limit for settings")
    return parse_settings(content, str(file))


def built_in_rules() -> Rules:
    return msgspec.yaml.decode(Path(__file__).with_name("built-in.yaml").read_bytes(), type=Rules)


def parse_settings(content: bytes, source: str) -> Settings:
    try:
        # The base loader leaves every scalar as text, so `3.10` and `off` reach the schema as they were typed.
        documents = [found for found in YAML(typ="base", pure=True).load_all(checked(content)) if found]
        if len(documents) > 1:
            raise InputError(f"{source} holds {len(documents)} YAML documents; settings are one")
        return msgspec.convert(_without_empty(documents[0], Settings) if documents else {}, Settings, strict=False)
    except (YAMLError, yaml.YAMLError, msgspec.ValidationError, RecursionError, TypeError) as error:
        raise InputError(f"{source}: {' '.join(str(error).replace('`$.', '`').split())}") from None


def _without_empty(value: Any, shape: Any) -> Any:
    """Drop the sections whose lines are all commented out. An empty `group` stays: it names the core group."""
    if isinstance(value, list) and get_args(shape):
        return [_without_empty(item, get_args(shape)[0]) for item in value]
    if not (isinstance(value, dict) and isinstance(shape, type) and issubclass(shape, Struct)):
        return value
    known = {entry.encode_name: entry.type for entry in msgspec.structs.fields(shape)}
    return {
        name: _without_empty(child, known.get(name))
        for name, child in value.items()
        if name not in known or child not in ("", "null", "~") or (name == "group" and not child)
    }

"""Saved `kubectl get` output."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec
import yaml

from webhook.argo.application import parse_application
from webhook.argo.config import parse_config
from webhook.argo.tracking import Installation
from webhook.context.facts import Facts
from webhook.context.schemas import parse_definition
from webhook.model.errors import InputError
from webhook.model.limits import parse_deep
from webhook.model.resource import Resource
from webhook.model.settings import Settings
from webhook.model.yaml_input import load_documents

_LARGEST_FILE = 512 * 1024 * 1024


def read_document(file: Path) -> list[Any]:
    """Return the documents in a JSON or YAML file."""
    with click.open_file(str(file), "rb") as stream:
        content = stream.read(_LARGEST_FILE + 1)
    if len(content) > _LARGEST_FILE:
        raise InputError(f"{file} is larger than 512 MiB; save one namespace at a time")
    try:
        try:
            return [parse_deep(json.loads, content)]
        except ValueError:
            return [found for found in load_documents(content) if found is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{file}{line}: neither JSON nor YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{file} can't be read as JSON or YAML: {' '.join(str(error).split())[:200]}") from None


def read_objects(file: Path) -> list[Resource]:
    documents = read_document(file)
    resources = []
    for number, value in enumerate(_flatten(documents), 1):
        try:
            resource = parse_deep(Resource.parse, msgspec.json.encode(value))
        except (ValueError, TypeError) as error:
            raise InputError(f"{file}: object {number} is no Kubernetes object: {error}") from None
        if not (resource.kind and resource.api_version and resource.meta.name):
            raise InputError(f"{file}: object {number} lacks apiVersion, kind or metadata.name")
        resources.append(resource)
    if not documents:
        raise InputError(f"{file} is empty")
    if resources and not any(resource.managers for resource in resources):
        raise InputError(f"{file} has no managedFields; save it with kubectl get --show-managed-fields")
    return resources


def facts_in(resources: list[Resource], settings: Settings) -> tuple[Facts, dict[tuple[str, str], str]]:
    """Return the facts in the Applications, argocd-cm and definitions that were saved too, and each kind's plural."""
    apps, kinds, plurals, config = {}, {}, {}, None
    for resource in resources:
        meta = resource.meta
        try:
            if resource.is_application:
                apps[f"{meta.namespace}/{meta.name}"] = parse_application(msgspec.json.encode(resource.raw))
            elif resource.kind == "CustomResourceDefinition":
                kinds[meta.name] = parse_definition(msgspec.json.encode(resource.raw))
                plural, _, group = meta.name.partition(".")
                plurals[group, kinds[meta.name].kind] = plural
            elif (resource.kind, meta.namespace, meta.name) == ("ConfigMap", settings.argocd.namespace, "argocd-cm"):
                config = parse_config(resource.content.root.get("data") or {})
        except msgspec.ValidationError as error:
            raise InputError(f"{resource.kind} {meta.name}: {error}") from None
    return Facts(Installation(settings.argocd.namespace, config, apps=apps), custom_kinds=kinds), plurals


def _flatten(values: list[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list):
            yield from _flatten(value)
        elif isinstance(value, dict) and str(value.get("kind", "")).endswith("List") and "items" in value:
            yield from _flatten([value["items"] or []])
        else:
            yield value

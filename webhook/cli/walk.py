"""Visiting every object of every kind, a page at a time."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from webhook.argo.config import is_never_watched
from webhook.cli import terminal
from webhook.cli.session import Session
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Kind
from webhook.model import names
from webhook.model.entry import Target
from webhook.model.errors import InputError
from webhook.model.limits import LimitError, cause_of, parse_deep
from webhook.model.resource import Resource

_AT_ONCE = 6


async def chosen_kinds(session: Session) -> list[Kind]:
    catalogue = await session.catalogue()
    if session.options.kind:
        return list(dict.fromkeys(catalogue.resolve(name.strip()) for name in session.options.kind.split(",")))
    for api_version in catalogue.down:
        if not is_never_watched(api_version.partition("/")[0], ""):
            session.problems.append(f"not checked: {api_version}, whose API is down")
    return [
        kind
        for kind in catalogue.kinds
        if (kind.is_namespaced or session.options.all_namespaces)
        and kind.group != names.GROUP
        and not is_never_watched(kind.group, kind.kind)
    ]


@contextmanager
def alone(session: Session, resource: Resource) -> Iterator[None]:
    """Keep an object that can't be handled from hiding the rest. It is named, and makes the command fail."""
    try:
        yield
    except (LimitError, RecursionError, ValueError, TypeError, LookupError, AttributeError) as error:
        cause = cause_of(error, b"".join(resource.raw.values())) or f"can't be read ({type(error).__name__})"
        session.problems.append(f"not checked: {Target.of(resource).place}, which {cause}")


async def walk(
    session: Session,
    visit: Callable[[Kind, Resource], None],
    *,
    label: str = "",
    metadata_only: bool = False,
    is_strict: bool = False,
) -> None:
    """Visit each object in scope. With `is_strict`, any kind that can't be listed makes the command fail."""
    cluster, namespace, kinds = await session.cluster(), await session.namespace(), await chosen_kinds(session)
    selector = ",".join(filter(None, (label, session.options.selector)))
    turns = asyncio.Semaphore(_AT_ONCE)
    forbidden: list[str] = []

    async def list_kind(kind: Kind) -> None:
        async with turns:
            try:
                async for page in cluster.pages(
                    kind.path(namespace), {"labelSelector": selector}, metadata_only=metadata_only
                ):
                    for raw in page.items or ():
                        resource = parse_deep(
                            partial(Resource.parse, api_version=kind.api_version, kind=kind.kind), raw
                        )
                        with alone(session, resource):
                            visit(kind, resource)
                    count(len(page.items or ()))
            except ApiError as error:
                if error.status == 400 and session.options.selector:
                    raise InputError(f"--selector: {error}") from None
                if error.status == 403:
                    forbidden.append(str(kind))
                elif error.status != 404:
                    session.problems.append(f"not checked: {kind}: {error}")

    with terminal.progress("objects") as count:
        await asyncio.gather(*map(list_kind, kinds))
    if forbidden:
        # No team's role covers every kind. But a check must not pass, nor a named kind go unread, in silence.
        options = session.options
        is_usual = namespace and len(forbidden) < len(kinds) and not (options.kind or options.exit_code or is_strict)
        (session.skipped if is_usual else session.problems).append(
            f"not checked, since you may not list them: {', '.join(sorted(forbidden))}"
        )

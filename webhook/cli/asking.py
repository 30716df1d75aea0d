"""Putting a question to the webhook, as the dry run of a request on an object."""

from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from webhook.admission.requests import Request
from webhook.cluster.client import MERGE_PATCH, Cluster, Params
from webhook.fields.document import Document, Json
from webhook.fields.paths import fields
from webhook.model import names
from webhook.model.errors import InputError
from webhook.model.record import encode
from webhook.model.resource import Resource

_T = TypeVar("_T")
_REQUEST_PATH = names.ANNOTATIONS + fields(names.REQUEST)


class _Answered(Struct, Generic[_T]):
    answer: _T


async def ask(cluster: Cluster, path: str, request: Request, shape: type[_T]) -> _T | None:
    """Return the webhook's answer, or None if no webhook is sent this object's writes. It takes the right to patch."""
    question = _question(request)
    patch = {"metadata": {"annotations": {names.REQUEST: question}}}
    reply = await cluster.request("PATCH", path, patch, params={"dryRun": "All"}, content_type=MERGE_PATCH)
    return _answer(reply, question, shape)


async def ask_with(
    cluster: Cluster, path: str, edited: Json, request: Request, shape: type[_T], params: Params
) -> _T | None:
    """Ask about a request that comes with an edit."""
    question, body = _question(request), Document(edited).copy_for([_REQUEST_PATH])
    body.put(_REQUEST_PATH, question)
    return _answer(await cluster.request("PUT", path, body.root, params={"dryRun": "All", **params}), question, shape)


def _question(request: Request) -> str:
    return encode(msgspec.structs.replace(request, preview=True)).decode()


def _answer(reply: bytes, question: str, shape: type[_T]) -> _T | None:
    text = Resource.parse(reply).annotations.get(names.REQUEST)
    if text is None:
        raise InputError("the webhook took the question and gave no answer; is it older than this command?")
    return None if text == question else msgspec.json.decode(text, type=_Answered[shape]).answer  # type: ignore[valid-type]

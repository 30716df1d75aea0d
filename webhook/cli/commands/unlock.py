"""`unlock` and `lock`."""

import secrets

import msgspec

from webhook.cli import terminal
from webhook.cli.session import Session
from webhook.cluster.client import ApiError, api_path
from webhook.context.unlocks import UnlockSpec, UnlockTarget
from webhook.model import names
from webhook.model.errors import InputError
from webhook.model.times import duration


async def unlock(session: Session, opened: str, target: str | None, length: str, reason: str) -> int:
    duration(length)
    spec = UnlockSpec(reason.strip(), length)
    if not spec.reason:
        raise InputError("--reason must say why")
    cluster = await session.cluster()
    if target:
        kind, _, name = await session.locate(target)
        spec.target = UnlockTarget(kind.kind, name, kind.group)
        # A mistyped name would open nothing, and that would show only at the next denial.
        try:
            await cluster.request("GET", kind.path(opened, name))
        except ApiError as error:
            if error.status != 403:
                raise
    metadata = {"name": f"unlock-{secrets.token_hex(4)}"}
    manifest = {"apiVersion": names.API_VERSION, "kind": "Unlock", "metadata": metadata, "spec": spec}
    try:
        made = msgspec.json.decode(
            await cluster.request("POST", api_path(names.API_VERSION, "unlocks", opened), manifest)
        )
    except ApiError as error:
        if "failed calling webhook" in str(error):
            way_out = f"kubectl label namespace {opened} {names.MODE_LABEL}=audit --overwrite"
            raise InputError(f"driftstamp does not answer. An admin can open the namespace with: {way_out}") from None
        raise
    if "expires" not in made["spec"]:
        raise InputError("driftstamp's webhooks are not registered, so nothing is locked and this unlock does nothing")
    terminal.line(f"{f'{target} in {opened}' if target else opened} is open until {made['spec']['expires']}.")
    terminal.line(f"Edits are recorded and kept. Close it sooner with: driftstamp lock {opened}")
    return 0


async def lock(session: Session, closed: str) -> int:
    cluster = await session.cluster()
    windows = (await cluster.get(api_path(names.API_VERSION, "unlocks", closed)))["items"]
    for window in windows:
        await cluster.delete(api_path(names.API_VERSION, "unlocks", closed, window["metadata"]["name"]))
    terminal.line(f"Removed {len(windows)} {'unlock' if len(windows) == 1 else 'unlocks'} in {closed}.")
    return 0

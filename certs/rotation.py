"""When to renew what. A new CA is trusted for a while before anything that it signed is served."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from certs.material import Issued, Material, is_issued_by, names_in, new_authority, new_leaf


@dataclass(frozen=True)
class Plan:
    names: tuple[str, ...]
    ca_lifetime: timedelta
    leaf_lifetime: timedelta
    overlap: timedelta


def advance(material: Material | None, plan: Plan, now: datetime, *, is_published: bool) -> Material:
    """Return the material as it should be now; the same object if nothing is due."""
    if material is None or material.authority.expires <= now:
        authority = new_authority(now, plan.ca_lifetime)
        return Material((), authority, new_leaf(authority, plan.names, now, plan.leaf_lifetime))
    authority, leaf = material.authority, material.leaf
    retired = tuple(ca for ca in material.retired if ca.not_valid_after_utc > now)
    if leaf.expires <= now or names_in(leaf.certificate) != set(plan.names):
        leaf = new_leaf(authority, plan.names, now, plan.leaf_lifetime)
    elif not is_issued_by(leaf.certificate, authority.certificate):
        if is_published and now >= authority.made + plan.overlap:
            leaf = new_leaf(authority, plan.names, now, plan.leaf_lifetime)
    else:
        rotates = _is_due(authority, now, plan.ca_lifetime)
        # A leaf is renewed as its CA retires, so that it lasts through the overlap.
        if rotates or _is_due(leaf, now, plan.leaf_lifetime):
            leaf = new_leaf(authority, plan.names, now, max(plan.leaf_lifetime, 3 * plan.overlap * rotates))
        if rotates:
            retired, authority = (*retired, authority.certificate), new_authority(now, plan.ca_lifetime)
    if (retired, authority, leaf) == (material.retired, material.authority, material.leaf):
        return material
    return Material(retired, authority, leaf)


def _is_due(issued: Issued, now: datetime, lifetime: timedelta) -> bool:
    """After two thirds of its life, or of the lifetime that is now configured."""
    return now >= issued.made + min(issued.expires - issued.made, lifetime) * 2 / 3

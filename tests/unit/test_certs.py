from datetime import UTC, datetime, timedelta

import pytest

from certs.material import CorruptError, Material, is_issued_by, names_in
from certs.rotation import Plan, advance

START = datetime(2027, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
PLAN = Plan(("a.svc", "127.0.0.1"), 120 * HOUR, 24 * HOUR, 3 * HOUR)


def trusts(material, leaf):
    return any(is_issued_by(leaf.certificate, ca) for ca in (*material.retired, material.authority.certificate))


def test_through_many_rotations_a_lagging_bundle_or_replica_still_shakes_hands():
    past = [advance(None, PLAN, START, is_published=False)]
    for hour in range(1, 400):
        now = START + hour * HOUR
        current = Material.from_data(advance(past[-1], PLAN, now, is_published=True).to_data())
        for earlier in past[-2:]:
            assert trusts(earlier, current.leaf)
            assert trusts(current, earlier.leaf)
            assert earlier.leaf.expires > now
        past.append(current)
    assert len({material.authority.certificate for material in past}) == 5
    assert max(len(material.retired) for material in past) == 1


def test_a_new_ca_signs_nothing_until_it_is_published():
    first = advance(None, PLAN, START, is_published=False)
    renewed = advance(first, PLAN, START + 70 * HOUR, is_published=True)
    rotated = advance(renewed, PLAN, START + 81 * HOUR, is_published=True)
    assert rotated.authority != first.authority
    assert advance(rotated, PLAN, START + 90 * HOUR, is_published=False) is rotated


def test_a_renamed_service_gets_a_new_leaf_from_the_same_ca():
    first = advance(None, PLAN, START, is_published=False)
    renamed = advance(first, Plan(("b.svc",), 120 * HOUR, 24 * HOUR, HOUR), START, is_published=True)
    assert (names_in(renamed.leaf.certificate), renamed.authority) == ({"b.svc"}, first.authority)


@pytest.mark.parametrize("key", ["ca.crt", "ca.key", "tls.crt", "tls.key"])
def test_a_damaged_secret_is_noticed(key):
    ours, other = (advance(None, PLAN, START, is_published=False).to_data() for _ in range(2))
    for value in (b"", b"garbage", other[key]):
        with pytest.raises(CorruptError):
            Material.from_data(ours | {key: value})

import pytest

from webhook.model.times import microsecond, timestamp


# A creation is stamped in one review and enters the history in the next, which may fall into the next second.
@pytest.mark.parametrize(("later", "expected"), [(0, 0), (0.25, 250_000), (1.003, 999_999)])
def test_an_entry_never_sorts_before_what_came_earlier_in_its_second(later, expected):
    assert microsecond(timestamp(1_800_000_000), 1_800_000_000 + later) == expected

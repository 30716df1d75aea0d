"""--app, --user, --since and --until."""

import re
import time

from webhook.cli.options import Options
from webhook.context.identity import glob
from webhook.model.errors import InputError
from webhook.model.times import duration, seconds_at, timestamp


class Filters:
    def __init__(self, options: Options) -> None:
        # The tracking id writes `team_shop` for what Argo CD shows as `team/shop`.
        self.app = (options.app or "").replace("/", "_")
        self._user = re.compile(glob(options.user), re.IGNORECASE) if options.user else None
        self.since = _moment("--since", options.since) if options.since else ""
        self._until = _moment("--until", options.until) if options.until else ""
        if self._until and self._until < self.since:
            raise InputError(f"--until ({self._until}) is before --since ({self.since})")

    def takes_app(self, app: str) -> bool:
        return self.app in ("", app, app.partition("_")[2])

    def takes(self, when: str, *users: str, last: str = "") -> bool:
        """Tell whether a change is wanted. One that was repeated lasts from `when` to `last`."""
        is_in_time = (last or when) >= self.since and (not self._until or when <= self._until)
        return is_in_time and (self._user is None or any(map(self._user.fullmatch, users)))


def _moment(flag: str, text: str) -> str:
    is_whole_day = flag == "--until" and re.fullmatch(r"\d{4}-\d\d-\d\d", text)
    try:
        return timestamp(
            seconds_at(f"{text}T23:59:59" if is_whole_day else text) if "-" in text else time.time() - duration(text)
        )
    except (ValueError, OverflowError, InputError):
        raise InputError(f"{flag}: {text!r} is neither a duration such as 2h nor a date such as 2027-01-31") from None

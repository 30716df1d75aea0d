"""--app, --user and --since."""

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
        self._since = timestamp(_moment(options.since)) if options.since else ""

    def takes_app(self, app: str) -> bool:
        return self.app in ("", app, app.partition("_")[2])

    def takes(self, when: str, *users: str) -> bool:
        return when >= self._since and (self._user is None or any(map(self._user.fullmatch, users)))


def _moment(text: str) -> float:
    try:
        return seconds_at(text) if "-" in text else time.time() - duration(text)
    except (ValueError, InputError):
        raise InputError(f"--since: {text!r} is neither a duration such as 2h nor a date such as 2027-01-31") from None

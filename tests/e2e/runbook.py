"""The incident runbook's own commands."""

import re

from tests.sandbox.api import run
from tests.sandbox.tools import ROOT


def runbook(section):
    """The commands under a heading."""
    text = (ROOT / "docs/incident.md").read_text().split(f"## {section}\n")[1].split("\n## ")[0]
    return "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))


def follow(box, app, section, user, folder=None):
    script = re.sub(r"\bshop\b", app.namespace, runbook(section))
    assert script
    environment = box.driftstamp.environment(user)
    return run(["bash", "-euo", "pipefail", "-c", script], env=environment, cwd=folder or box.home)

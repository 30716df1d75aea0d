"""Queries on an archive of a million entries from twenty clusters."""

import asyncio
import random
import time

from loadtest.commands import measured, ours
from loadtest.output import table
from tests.sandbox.postgres import postgres
from tests.sandbox.tools import progress
from webhook.archive import rows
from webhook.archive.database import connect
from webhook.history.manual_edits import ManualEdit, Metadata
from webhook.model.ends import End, Status
from webhook.model.entry import Entry, Target
from webhook.model.record import Change
from webhook.model.times import timestamp

ENTRIES, CLUSTERS, USERS, OBJECTS, SECONDS = 1_000_000, 20, 300, 2000, 2 * 365 * 86400
BATCH = 2000


def made_up(number, draw, now):
    """Its user and object are skewed, so that number 0 of each is the busiest."""
    user, name = int(USERS * draw.random() ** 2), int(OBJECTS * draw.random() ** 2)
    when = timestamp(now - SECONDS * (1 - number / ENTRIES))
    target = Target(
        "apps/v1", "Deployment", f"web{name}", f"team{name % 100}", f"uid-{name}", str(number), "deployments"
    )
    change = Change(
        f"spec.template.spec.containers[name=app].env[name=V{number % 9}].value", "replace", "1", str(number)
    )
    entry = Entry(
        "Edit", when, f"user{user}@example.com", target, "person", "kubectl-edit", app=f"app{name % 100}",
        mode="surface", cluster=f"cluster{number % CLUSTERS}", changes=[change], blockable=True, outcome="Confirmed",
    )  # fmt: skip
    status = Status("reverted", (End("reverted", when, "argocd", "0" * 40, changes=(0,)),))
    return ManualEdit(Metadata(f"deployment-web{name}-{number}", resourceVersion=str(number)), entry, status)


async def fill(url):
    draw, now = random.Random(1), time.time()
    async with connect(url) as connection:
        for start in range(0, ENTRIES, BATCH):
            await rows.add(connection, [made_up(number, draw, now) for number in range(start, start + BATCH)], "")


def main(_):
    with postgres() as database:
        database.new_archive("bench")
        progress(f"Adding {ENTRIES:,} entries")
        started = time.monotonic()
        asyncio.run(fill(database.url("driftstamp_writer", "bench")))
        rate = ENTRIES / (time.monotonic() - started)
        ((size,),) = database.sql("ANALYZE; SELECT pg_database_size('bench')", database="bench")
        questions = {
            "history deploy/web0 --since 7d": 5,
            "history --user user0@example.com --since 7d": 5,
            "history --user user0@example.com --since 90d -o csv": 5,
            "history --cluster cluster3 -n team7 --since 400d": 5,
            "report --since 7d --html -": 3,
            "history --since 73d -o csv": 1,
            "history -o csv": 1,
        }
        results = []
        for flags, repeats in questions.items():
            argv = ours({"output": f"{flags} --archive {database.url('driftstamp_reader', 'bench')}"})
            figure = measured(argv, repeats, database.home)["output"]
            with (database.home / "output").open("rb") as output:
                results.append([f"`{flags}`", f"{sum(1 for _ in output):,}", figure])
    table(
        f"The archive: {rate:,.0f} entries added a second, {int(size) / 1e9:.1f} GB",
        ["Command", "Lines", "Takes"],
        results,
    )

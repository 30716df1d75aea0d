"""The archive's schema, roles and queries, on a real PostgreSQL and without a cluster."""

import asyncio
import csv
import io
import json
from pathlib import Path

import msgspec
import pytest
import yaml

from tests.sandbox.api import run
from tests.sandbox.driftstamp import COMMAND
from tests.sandbox.postgres import postgres
from webhook.archive import rows, schema
from webhook.archive.database import connect
from webhook.cli.archived import archived_entries
from webhook.cli.entries import Stored
from webhook.cli.filters import Filters, is_kind_among
from webhook.cli.options import Options
from webhook.history.manual_edits import ManualEdit, Metadata
from webhook.model.ends import End, Status
from webhook.model.entry import Entry, Target
from webhook.model.record import Change

ODD = "o'brien\\_%\0\\u0000 =1+1 <b>\U0001f600"
WEB, APP = (
    Target("apps/v1", "Deployment", "web", "shop", "1"),
    Target("argoproj.io/v1alpha1", "Application", "shop", "argocd", "2"),
)
CHANGES = [Change("data.b", "add", new={"z": 1.5, "a": None}), Change("data.a", "replace", "1", ODD.replace("\0", ""))]


def edit(name, time, user, target=WEB, status=None, action="Edit", **facts):
    entry = Entry(action, time, user, target, **{"cluster": "eu-1", "app": "shop"} | facts)
    return ManualEdit(Metadata(name, resourceVersion="1"), entry, status or Status())


EDITS = [
    edit(
        "first",
        "2026-01-01T00:00:00Z",
        "alice@example.com",
        changes=CHANGES,
        status=Status("live", (End("undone", changes=(1,)),)),
    ),
    edit(
        "denied",
        "2026-01-02T01:00:00Z",
        "bob",
        action="Denial",
        status=Status(count=9, last_time="2026-01-02T23:00:00Z"),
    ),
    edit("by-ui", "2026-01-03T00:00:00Z", "argocd-server", APP, person="Alice", app="root", destination="shop"),
    edit("opaque", "2026-01-03T00:00:00Z", "u-1", alias="alice_b", cluster="us-1", app="team_shop", microsecond=9),
    edit("odd", "2026-01-04T00:00:00Z", ODD * 400, Target("v1", "Policy", "a_b", "other", "3"), app="other"),
]


@pytest.fixture(scope="module")
def database():
    with postgres() as server:
        server.new_archive("filled")
        for _ in range(2):
            add(server, "filled", EDITS)
        yield server


def add(database, name, edits):
    async def work():
        async with connect(database.url("driftstamp_writer", name)) as connection:
            await rows.add(connection, edits, "unnamed")

    asyncio.run(work())


def command(database, *flags, name="filled", check=True):
    return run(
        [COMMAND, *flags, "--archive", database.url("driftstamp_reader", name)],
        check=check,
        env={"KUBECONFIG": "/none"},
    )


def found(database, name="filled", **flags):
    async def work():
        options = Options(archive=database.url("driftstamp_reader", name), **flags)
        return [stored async for batch in archived_entries(options, pytest.fail) for stored in batch]

    return asyncio.run(work())


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ({}, "first denied by-ui opaque odd"),
        ({"user": "ALICE*"}, "first by-ui opaque"),
        ({"user": "alice_*"}, "opaque"),
        ({"user": "o'brien\\_%*"}, "odd"),
        ({"user": "%"}, ""),
        ({"cluster": "us-*"}, "opaque"),
        ({"app": "shop"}, "first denied by-ui opaque"),
        ({"app": "team/shop"}, "opaque"),
        ({"app": "root"}, "by-ui"),
        ({"namespace": "shop"}, "first denied by-ui opaque"),
        ({"namespace": "argocd"}, "by-ui"),
        ({"kind": "policies,app"}, "by-ui odd"),
        ({"since": "2026-01-02T12:00:00Z"}, "denied by-ui opaque odd"),
        ({"since": "2026-01-03", "until": "2026-01-03T00:00:00Z"}, "by-ui opaque"),
    ],
)
def test_a_filter_selects_as_it_does_in_a_cluster(database, flags, names):
    options = Options(**flags)
    in_a_cluster = [
        each.metadata.name
        for each in EDITS
        if Stored("", each.spec, each.status).is_wanted(Filters(options), options.namespace or "")
        and is_kind_among(each.spec.target.kind, options.kind)
    ]
    assert [stored.name for stored in found(database, **flags)] == in_a_cluster == names.split()


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        ("driftstamp.dev/user=alice_example.com", "first"),
        ("driftstamp.dev/action in (Denial, Edit),driftstamp.dev/namespace!=shop", "by-ui odd"),
        ("driftstamp.dev/end", "first"),
        ("!driftstamp.dev/end,driftstamp.dev/app notin (other,root)", "denied opaque"),
    ],
)
def test_selectors(database, selector, names):
    assert [stored.name for stored in found(database, selector=selector)] == names.split()


def test_entries_come_back_whole_in_each_output(database, tmp_path):
    assert [(stored.entry, stored.status) for stored in found(database)[:4]] == [
        (each.spec, each.status) for each in EDITS[:4]
    ]
    assert found(database)[4].entry.user == (ODD * 400).replace("\0", "\N{SYMBOL FOR NULL}")
    listed = json.loads(command(database, "history", "-o", "json").stdout)
    assert listed == yaml.safe_load(command(database, "history", "-o", "yaml").stdout)
    assert list(listed["items"][0]["changes"][0]["new"]) == ["z", "a"]
    assert command(database, "history", "deploy/web", "--cluster", "us-1").stdout.split()[8:10] == [
        "us-1",
        "2026-01-03T00:00:00Z",
    ]
    assert "in shop on eu-1 by alice" in command(database, "history", "-o", "diff").stdout
    command(database, "report", "--html", tmp_path / "report.html")
    assert "<tr><td>eu-1<td>4<td>1<td>4<td>2026-01-04T00:00:00Z" in (tmp_path / "report.html").read_text()
    query = "SELECT path, ended FROM driftstamp.changes ORDER BY path"
    assert database.sql(query, "driftstamp_reader", database="filled") == [["data.a", "undone"], ["data.b", "live"]]


def test_output_of_several_batches_is_one_document(database):
    database.new_archive("long")
    add(database, "long", [edit(f"e{n}", "2026-01-01T00:00:00Z", "a", microsecond=n) for n in range(2001)])
    names = [f"e{n}" for n in range(2001)]
    for output, parse in (("json", json.loads), ("yaml", lambda text: yaml.load(text, yaml.CSafeLoader))):
        assert [
            item["name"] for item in parse(command(database, "history", "-o", output, name="long").stdout)["items"]
        ] == names
    table = csv.DictReader(io.StringIO(command(database, "history", "-o", "csv", name="long").stdout))
    assert [row["entry"] for row in table] == names
    assert len(command(database, "history", name="long").stdout.splitlines()) == 2002


def test_the_latest_status_counts_whatever_order_they_come_in(database):
    database.new_archive("ended")
    live = EDITS[0]
    ended = ManualEdit(
        Metadata("first", resourceVersion="0"), live.spec, Status("reverted", (End("reverted", changes=(0, 1)),))
    )
    for each in (ended, live, ended):
        add(database, "ended", [each])
    assert [stored.status for stored in found(database, "ended")] == [ended.status]
    assert database.sql("SELECT count(*) FROM driftstamp.statuses", database="ended") == [["2"]]


def test_a_row_of_a_later_release_hides_no_other(database):
    database.new_archive("later")
    add(database, "later", [EDITS[0], edit("unknown", "2026-01-01T00:00:00Z", "a", action="Future")])
    done = command(database, "history", "deploy.apps/web", "--since", "999999d", name="later", check=False)
    assert (done.returncode, "alice" in done.stdout, "entry unknown can't be read" in done.stderr) == (2, True, True)


def test_a_database_that_could_not_hold_every_name_is_refused(database):
    database.sql("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0", database="postgres")
    url = database.url("owner", "latin")
    assert "ENCODING 'UTF8'" in run([COMMAND, "migrate", "--archive", url], check=False).stderr
    assert database.password[-8:] not in run([COMMAND, "migrate", url], check=False).stderr


def test_the_first_releases_entries_are_archived(database):
    database.new_archive("released")
    released = json.loads((Path(__file__).parents[1] / "unit/released-2d9486c.json").read_text())["manualEdits"]
    leaked = edit(
        "leaked", "2026-01-01T00:00:00Z", "a", cluster="", changes=[Change("data.PASSWORD", "add", new="hunter2")]
    )
    add(database, "released", [*msgspec.convert(released, list[ManualEdit]), leaked])
    stored = found(database, "released", cluster="unnamed")
    assert len(stored) == len(released) + 1
    assert "hunter2" not in repr(stored)


@pytest.mark.parametrize(
    ("role", "statement"),
    [
        ("writer", "SELECT * FROM driftstamp.entries"),
        ("writer", "SELECT * FROM driftstamp.history"),
        ("writer", "UPDATE driftstamp.entries SET username = ''"),
        ("writer", "DELETE FROM driftstamp.statuses"),
        ("writer", "UPDATE driftstamp.archive SET version = 0"),
        ("reader", "INSERT INTO driftstamp.statuses DEFAULT VALUES"),
        ("reader", "DELETE FROM driftstamp.entries"),
    ],
)
def test_the_roles_may_do_no_more(database, role, statement):
    with pytest.raises(RuntimeError, match="permission denied"):
        database.sql(statement, f"driftstamp_{role}", database="filled")


def test_several_migrate_at_once_and_a_reader_is_told_to(database):
    database.sql("CREATE DATABASE new", database="postgres")
    assert "run `driftstamp migrate" in command(database, "history", name="new", check=False).stderr
    assert "as the database's owner" in command(database, "migrate", name="new", check=False).stderr

    async def migrate():
        async with connect(database.url("owner", "new")) as connection:
            return await schema.migrate(connection)

    async def several():
        return await asyncio.gather(*(migrate() for _ in range(4)))

    (made,) = set(asyncio.run(several()))
    assert made.version == schema.VERSION


@pytest.mark.parametrize(
    ("url", "told"),
    [
        ("postgresql://owner:hunter2@127.0.0.1:{port}/filled", "password authentication failed"),
        ("postgresql://owner@127.0.0.1:{port}/filled?password=hunter2", "password authentication failed"),
        ("postgresql://owner:hunter2@127.0.0.1:{port}/filled?sslmode=disable", "no encryption"),
        (
            "postgresql://owner:hunter2@localhost:{port}/filled?sslmode=verify-full&sslrootcert={ca}",
            "certificate verify failed",
        ),
        ("postgresql://owner:a@hunter2@127.0.0.1:{port}/filled", "%40"),
        ("postgresql://owner:{port}/hunter2@127.0.0.1/filled", "%2F"),
        ("postgresql://owner:hunter2?a@127.0.0.1/filled", "%3F"),
        ("postgresql://owner:a#hunter2@127.0.0.1/filled", "%23"),
        ("postgresql://owner:[hunter2@127.0.0.1/filled", "is not like"),
        ("postgresql://owner:hunter2", "is not like"),
        ("host=127.0.0.1 password=hunter2", "is not like"),
    ],
)
def test_an_error_names_its_cause_and_never_the_password(database, url, told):
    done = run([COMMAND, "history", "--archive", url.format(port=database.port, ca=database.ca_file)], check=False)
    assert (done.returncode, done.stdout, told in done.stderr, "hunter2" in done.stderr) == (2, "", True, False), (
        done.stderr
    )

"""Clusters that copy their history to one PostgreSQL database, under the documented roles."""

import itertools
import os
import re
import signal
from pathlib import Path

import pytest

from tests.e2e.waiting import drained, history
from tests.sandbox.api import reference, run
from tests.sandbox.driftstamp import COMMAND
from tests.sandbox.kubernetes import ALICE, BOB
from tests.sandbox.objects import TRACKING_ID, config_map
from tests.sandbox.postgres import postgres
from tests.sandbox.processes import free_port, wait
from tests.sandbox.prometheus import ALERTS, Prometheus
from tests.sandbox.sandbox import sandbox
from tests.sandbox.tools import ROOT

WITH_ARCHIVE = {"archiveUrlSecret": "archive", "settings": {"clusterName": "any"}}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def database():
    with postgres() as server:
        yield server


@pytest.fixture(scope="module")
def own_box():
    with sandbox(argocd=False, controllers=False) as box:
        box.driftstamp.install(WITH_ARCHIVE)
        yield box


@pytest.fixture
def archive(database):
    database.new_archive(name := f"archive{next(_numbers)}")
    return name


def settings_for(database, archive, cluster):
    return {"clusterName": cluster, "archive": {"urlFile": database.url_file(archive)}}


def tracked(box, name):
    """An object of an Argo CD elsewhere, in a namespace of its own."""
    box.kubernetes.stagehand.create(reference("v1", "Namespace", name))
    manifest = config_map("settings")
    manifest["metadata"] |= {"namespace": name, "annotations": {TRACKING_ID: f"{name}:/ConfigMap:{name}/settings"}}
    return box.kubernetes.stagehand.create(manifest)


def caught_up(box, database, archive):
    """The backlog alone would not do: until the server has met this archive, it is that of the one before."""
    drained(box)
    ((archive_id,),) = database.sql("SELECT id FROM driftstamp.archive", database=archive)
    mark = reference("v1", "ConfigMap", "driftstamp-archive", "driftstamp")

    def is_copied():
        data = (box.kubernetes.admin.find(mark) or {}).get("data", {})
        entries = box.kubernetes.admin.list("driftstamp.dev/v1alpha1", "ManualEdit", "driftstamp")
        latest = max((int(entry["metadata"]["resourceVersion"]) for entry in entries), default=0)
        return data.get("archive") == archive_id and int(data["copied"]) >= latest

    wait("the archive", is_copied)
    wait("the replica", lambda: not box.driftstamp.replica.metric("driftstamp_archive_backlog"))


def in_cluster(box):
    return sorted([entry["name"], entry.get("end", "")] for entry in box.driftstamp.history())


def archived(database, archive, cluster):
    query = f"SELECT name, ended FROM driftstamp.history WHERE cluster = '{cluster}'"
    return sorted(database.sql(query, "driftstamp_reader", database=archive))


def test_one_question_for_two_clusters(box, own_box, new_app, alice, bob, reinstall, database, archive):
    own_box.driftstamp.start(archive={}, clusterName="")
    elsewhere = tracked(own_box, "before")
    own_box.kubernetes.alice.patch(elsewhere, {"data": {"early": "1"}})
    drained(own_box)
    own_box.driftstamp.start(**settings_for(database, archive, "us"))
    reinstall(WITH_ARCHIVE, **settings_for(database, archive, "eu"))
    second = box.driftstamp.spawn("second", "127.0.0.1", free_port(), **settings_for(database, archive, "eu"))
    app = new_app().deploy(config_map("settings"))
    alice.patch(app.git["settings"], {"data": {"debug": "1"}})
    bob.patch(app.git["settings"], {"data": {"other": "1"}})
    caught_up(box, database, archive)
    app.sync()
    history(box, app.namespace, 2, end="reverted")
    for each, name in ((box, "eu"), (own_box, "us")):
        wait("the archive", lambda each=each, name=name: archived(database, archive, name) == in_cluster(each))
    assert second.stop() == 0

    question = (ROOT / "docs/audit.md").read_text().partition("last quarter, anywhere?")[2]
    command, query = (re.search(rf"```{language}\n(.*?)```", question, re.DOTALL)[1] for language in ("sh", "sql"))
    login = {"PGHOST": "127.0.0.1", "PGPORT": str(database.port), "PGDATABASE": archive, "PGUSER": "driftstamp_reader"}
    login |= {"PGPASSWORD": database.password, "KUBECONFIG": "/none", "PATH": f"{COMMAND.parent}:{os.environ['PATH']}"}
    lines = [
        line
        for line in run(["bash", "-ec", command], env=login).stdout.splitlines()
        if f'"{app.name}"' in line or '"before"' in line
    ]
    assert [re.search(r'"(us|eu)".*"(data\.\w+)".*"(live|reverted)"', line).groups() for line in lines] == [
        ("us", "data.early", "live"),
        ("eu", "data.debug", "reverted"),
    ]
    rows = [row for row in database.sql(query, "driftstamp_reader", database=archive) if row[2] in ("before", app.name)]
    assert [(row[1], row[5], row[7], row[8]) for row in rows] == [
        ("us", "data.early", '"1"', "live"),
        ("eu", "data.debug", '"1"', "reverted"),
    ]
    assert BOB not in str(lines)
    ended = f"SELECT username, revision FROM driftstamp.changes WHERE app = '{app.name}' ORDER BY time"
    assert database.sql(ended, database=archive) == [[ALICE, app.revision], [BOB, app.revision]]


def test_an_outage_and_a_kill_lose_and_double_nothing(own_box, database, archive):
    settings, alice = settings_for(database, archive, "us"), own_box.kubernetes.alice
    replica, target = own_box.driftstamp.start(**settings), tracked(own_box, "outage")
    caught_up(own_box, database, archive)
    database.stop()
    try:
        for number in range(5):
            alice.patch(target, {"data": {"count": str(number)}})
        drained(own_box)
        wait("the backlog", lambda: replica.metric("driftstamp_archive_backlog") == 5, 10)
        wait("the complaint", lambda: "entries wait in the cluster" in str(replica.log()))
        assert replica.metric("driftstamp_archive_stalled_seconds") > 0
        replica.process.send_signal(signal.SIGKILL)
        # Age must not take what waits, and a new replica must know what does.
        replica = own_box.driftstamp.start(**settings, history={"maxAge": "1s", "sweepInterval": "0.3s"})
        wait("the sweep", lambda: len(own_box.driftstamp.history()) == 5)
        expected = in_cluster(own_box)
    finally:
        database.start()
    wait("the catching up", lambda: not own_box.driftstamp.history())
    assert [row for row in archived(database, archive, "us") if row in expected] == expected
    assert sorted(end for _, end in expected) == ["live", *["overwritten"] * 4]
    assert replica.metric("driftstamp_errors_total", kind="archive_lost") == 0
    assert database.password.rpartition("/")[2] not in (own_box.home / "driftstamp.log").read_text()


def test_what_waits_goes_last_and_its_loss_is_counted(own_box, database, archive, tmp_path):
    settings, alice = settings_for(database, archive, "us") | {"history": {"maxCount": 3}}, own_box.kubernetes.alice
    own_box.driftstamp.start(**settings)
    quiet, noisy = tracked(own_box, "quiet"), tracked(own_box, "noisy")
    own_box.kubernetes.bob.patch(quiet, {"data": {"a": "1"}})
    caught_up(own_box, database, archive)
    (nowhere := tmp_path / "url").write_text(database.url("driftstamp_writer", "none"))
    limits = {"maxCount": 3, "sweepInterval": "0.3s"}
    replica = own_box.driftstamp.start(**settings | {"archive": {"urlFile": str(nowhere)}, "history": limits})
    # The alert on the backlog waits a second here, and not 15 minutes.
    (tmp_path / "alerts.yaml").write_text(ALERTS.read_text().replace("> 900", "> 1"))
    prometheus = Prometheus(own_box.processes, tmp_path, [replica], tmp_path / "alerts.yaml")

    def firing():
        return {found["metric"]["alertname"] for found in prometheus.query('ALERTS{alertname=~".*Archive.*"}')}

    try:
        for keys, lost, alerts in (("abc", 0, ["Backlog"]), ("de", 2, ["Backlog", "Loss"])):
            for key in keys:
                alice.patch(noisy, {"data": {key: "1"}})
            drained(own_box)
            wait("the sweep", lambda: [entry["user"] for entry in own_box.driftstamp.history()] == [ALICE] * 3)
            wait("the alerts", lambda alerts=alerts: firing() == {f"DriftstampArchive{name}" for name in alerts})
            assert replica.metric("driftstamp_errors_total", kind="archive_lost") == lost
    finally:
        prometheus.stop()


def test_a_new_address_gets_all_again_and_its_owner_makes_the_schema(own_box, database, archive):
    database.sql("CREATE DATABASE empty", database="postgres")
    own_box.kubernetes.alice.patch(tracked(own_box, "owned"), {"data": {"a": "1"}})
    drained(own_box)
    own_box.driftstamp.start(**settings_for(database, archive, "us"))
    caught_up(own_box, database, archive)
    Path(database.url_file(archive)).write_text(database.url("owner", "empty"))
    names, query = (
        [[entry["name"]] for entry in own_box.driftstamp.history("owned")],
        "SELECT name FROM driftstamp.history",
    )
    wait("the schema", lambda: database.sql("SELECT to_regclass('driftstamp.history')", database="empty") != [[""]])
    wait("the entry", lambda: database.sql(query + " WHERE namespace = 'owned'", database="empty") == names != [])

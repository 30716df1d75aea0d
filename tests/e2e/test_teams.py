"""What someone with only `view` or `edit` in a namespace can read and do."""

import json

import pytest

from tests.e2e.waiting import drained, history
from tests.sandbox.api import Refused, reference
from tests.sandbox.kubernetes import ALICE, CAROL
from tests.sandbox.objects import (
    annotated,
    changes,
    config_map,
    deployment,
    is_clean,
    role,
    secret,
    widget,
    with_env,
)
from tests.sandbox.other_webhook import other_webhook
from tests.sandbox.processes import wait


@pytest.mark.parametrize("granted", ["view", "edit"])
def test_a_team_reads_its_own_history_and_no_other_values(box, new_app, admin, alice, granted, tmp_path):
    ours = new_app().deploy(deployment("web"), role("reader"), secret("keys"), widget("database"))
    theirs, carol = new_app().deploy(config_map("settings")), box.kubernetes.carol
    box.kubernetes.bind(granted, {"kind": "User", "name": CAROL}, ours.namespace)
    alice.patch(ours.git["web"], with_env("HOTFIX", "our-value"), "strategic")
    ours.sync()
    alice.patch(ours.git["reader"], annotated({"note": "hidden-value"}))
    alice.patch(ours.git["database"], {"spec": {"size": "hidden-value"}})
    alice.patch(ours.git["keys"], {"stringData": {"extra": "hidden-value"}})
    alice.patch(theirs.git["settings"], {"data": {"extra": "hidden-value"}})
    drained(box)

    def output(*arguments):
        return box.driftstamp.command(*arguments, "-n", ours.namespace, user=carol).stdout

    output("report", "--html", tmp_path / "report.html")
    with_values = [
        output("history", "-ojson"),
        output("history", "deploy/web", "-odiff"),
        output("export", "deploy/web"),
        (tmp_path / "report.html").read_text(),
        carol.kubectl("-n", ours.namespace, "get", "recentedits", "-oyaml").stdout,
    ]
    assert all("our-value" in text for text in with_values)
    assert "hidden-value" not in "".join([*with_values, output("list"), output("scan"), output("show", "deploy/web")])
    items = json.loads(with_values[0])["items"]
    assert [(item["target"]["name"], item["user"], item["end"]) for item in items] == [
        ("web", ALICE, "reverted"),
        *((name, ALICE, "live") for name in ("reader", "database", "keys")),
    ]
    for flags in (("-n", theirs.namespace), ("-A",)):
        refused = box.driftstamp.command("history", *flags, user=carol, check=False)
        assert (refused.returncode, "you may not read this history" in refused.stderr) == (2, True)
    with pytest.raises(Refused, match="forbidden"):
        carol.delete(reference("driftstamp.dev/v1alpha1", "RecentEdit", items[0]["name"], ours.namespace))

    admin.delete(reference("v1", "Namespace", theirs.namespace))
    wait("the copies to go", lambda: not admin.list("driftstamp.dev/v1alpha1", "RecentEdit", theirs.namespace))
    assert "hidden-value" in box.driftstamp.command("history", "-n", theirs.namespace, "-owide").stdout


def test_view_across_the_cluster_opens_no_original(box, admin):
    box.kubernetes.bind("view", {"kind": "User", "name": "viewer"})
    viewer = admin.acting_as("viewer", "viewers")
    viewer.list("driftstamp.dev/v1alpha1", "RecentEdit")
    with pytest.raises(Refused, match="forbidden"):
        viewer.list("driftstamp.dev/v1alpha1", "ManualEdit", "driftstamp")


def test_accepted_drift_stays_findable_and_block_mode_takes_the_role(box, new_app, alice, editor_in, sync_mode):
    app = new_app(sync_mode).deploy(config_map("settings"))
    carol = editor_in(app)
    alice.patch(app.git["settings"], {"data": {"extra": "1", "colour": "red"}})
    app.set_mode("block")
    history(box, app.namespace, 1, action="ModeChange")

    def command(*arguments):
        return box.driftstamp.command(*arguments, "-n", app.namespace, user=carol, check=False)

    for flags in ((), ("--dry-run",)):
        refused = command("accept", "cm/settings", *flags)
        assert (refused.returncode, "takes the role driftstamp-unlock" in refused.stderr) == (2, True)
    with pytest.raises(Refused, match="takes the role"):
        carol.patch(app.git["settings"], annotated({"driftstamp.dev/request": '{"action":"accept"}'}))
    assert len(changes(app["settings"])) == 2

    box.kubernetes.bind("driftstamp-unlock", {"kind": "User", "name": CAROL}, app.namespace)
    assert command("accept", "cm/settings", "--reason", "für Ticket: 7").returncode == 0
    assert is_clean(app["settings"])
    (item,) = json.loads(command("list", "--accepted", "-ojson").stdout)["items"]
    assert [(change["path"], change["user"], change["why"]) for change in item["changes"]] == [
        (path, CAROL, "für Ticket: 7") for path in ("data.colour", "data.extra")
    ]
    assert item["changes"][0]["time"] in command("list", "--accepted").stdout
    assert history(box, app.namespace, 1, action="Accept")[0]["reason"] == "für Ticket: 7"


def test_passwords_and_removed_values_leave_no_trace(box, new_app, admin, alice, operator):
    app = new_app().deploy(deployment("web"))
    web = app.git["web"]
    for name, value in (("DB_PASSWORD", "old-hunter2"), ("LEGACY", "removed-value")):
        operator.patch(web, with_env(name, value), "strategic")
    alice.patch(web, with_env("DATABASE_URL", "postgres://app:new-hunter2@db/shop"), "strategic")
    alice.kubectl("-n", app.namespace, "set", "env", "deploy/web", "DB_PASSWORD-", "LEGACY-", "DATABASE_URL-")
    generation = app["web"]["metadata"]["generation"]
    wait("the rollout", lambda: app["web"]["status"]["observedGeneration"] >= generation)
    drained(box)
    copies = [item["metadata"] for item in admin.list("apps/v1", "ReplicaSet", app.namespace)]
    on_objects, stored = json.dumps([app["web"], copies]), json.dumps(box.driftstamp.history(app.namespace))
    assert ("hunter2" in on_objects + stored, "removed-value" in on_objects, "removed-value" in stored) == (
        False,
        False,
        True,
    )
    assert [path[-13:] for path in changes(alice.patch(web, with_env("LEGACY", "removed-value"), "strategic"))] == [
        "=DB_PASSWORD]"
    ]


def test_a_namespace_that_refuses_its_copy_costs_no_original(box, new_app, admin, alice):
    app = new_app().deploy(config_map("settings"))
    with other_webhook(
        box, "no", app.namespace, ["recentedits"], lambda _: False, kind="Validating", operation="CREATE"
    ):
        alice.patch(app.git["settings"], {"data": {"extra": "1"}})
        history(box, app.namespace, 1)
    assert admin.list("driftstamp.dev/v1alpha1", "RecentEdit", app.namespace) == []

"""Waiting for work that happens off the request path."""

import time

from tests.sandbox.processes import wait


def history(box, namespace, count, **labels):
    """The namespace's entries, once there are at least `count`."""
    return wait(
        f"{count} history entries",
        lambda: len(entries := box.driftstamp.history(namespace, **labels)) >= count and entries,
        20,
    )


def drained(box):
    wait("the history queue to drain", lambda: not box.driftstamp.replica.metric("driftstamp_history_queue_length"), 50)


def reviews(box):
    return box.driftstamp.replica.metric("driftstamp_reviews_total")


def assert_settles(app, seconds=2.5):
    """Under self-heal, the Application is Synced, and no further sync starts."""
    app.wait_for("Synced")
    app.wait("the sync to end", lambda: "operation" not in app.live())
    assert not app.refresh()
    last = app.status()["operationState"]
    time.sleep(seconds)
    assert app.status()["operationState"] == last
    assert last["phase"] == "Succeeded"
    assert not app.out_of_sync()

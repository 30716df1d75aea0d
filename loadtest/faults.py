"""`make faults`: concurrent edits through restarts, kills and rotation, with two replicas behind a balancer."""

import argparse
import json
import signal
import sys
import threading
import time
from collections import Counter

import requests

from loadtest.balancer import Balancer
from loadtest.output import table
from loadtest.workloads import add_app, create_synced
from tests.sandbox.api import Refused
from tests.sandbox.driftstamp import PORT
from tests.sandbox.objects import changes, config_map
from tests.sandbox.postgres import postgres
from tests.sandbox.processes import free_port, wait
from tests.sandbox.sandbox import sandbox
from tests.sandbox.tools import progress
from webhook.history.follow_up import LOST_SECONDS

WRITERS, EDITS_PER_OBJECT, EDITS_A_SECOND = 4, 10, 80
ARCHIVE = "faults"
SHORT_LIVES = {"caLifetime": "15s", "leafLifetime": "6s", "overlap": "2s"}
# Under these, nothing may go unstamped or need recovery.
GRACEFUL = ("rolling restart", "database outage", "CA rotation")


class Fleet:
    def __init__(self, box, database=None, **first):
        """`first` is for the replicas that it starts with."""
        self._box, self._database = box, database
        self._balancer = Balancer(box.driftstamp.address, PORT)
        self.replicas = [self._start(**first), self._start(**first)]
        box.driftstamp.wait_until_called()

    def _start(self, **settings):
        port = free_port()
        settings |= {"shutdownDelay": "5s", "history": {"sweepInterval": "20s"}}
        if self._database:
            settings["archive"] = {"urlFile": self._database.url_file(ARCHIVE)}
        replica = self._box.driftstamp.spawn(f"replica{port}", "127.0.0.1", port, **settings).wait_until_ready()
        self._balancer.add(replica)
        return replica

    def roll(self, **settings):
        for index, old in enumerate(self.replicas):
            self.replicas[index] = self._start(**settings)
            old.process.send_signal(signal.SIGTERM)
            time.sleep(1)  # endpoints lag behind the signal
            self._balancer.remove(old)
            assert old.process.wait(40) == 0

    def _busiest(self):
        """The API server keeps its connections, so one replica may get nearly all reviews."""
        before = [replica.metric("driftstamp_reviews_total") for replica in self.replicas]
        time.sleep(0.5)
        served = [r.metric("driftstamp_reviews_total") - was for r, was in zip(self.replicas, before, strict=True)]
        return served.index(max(served))

    def kill(self, index=None):
        index = self._busiest() if index is None else index
        self.replicas[index].process.kill()
        time.sleep(1)
        self._balancer.remove(self.replicas[index])
        self.replicas[index] = self._start()

    def hang(self):
        process = self.replicas[self._busiest()].process
        process.send_signal(signal.SIGSTOP)
        time.sleep(12)
        process.send_signal(signal.SIGCONT)

    def lose_database(self):
        self._database.stop()
        time.sleep(12)
        self._database.start()

    def kill_in_mid_copy(self):
        """A lock holds each replica between its entries and their statuses. Both are killed there, one by one."""
        holding = "BEGIN; LOCK driftstamp.statuses; SELECT pg_sleep(12); COMMIT"
        holder = threading.Thread(target=self._database.sql, args=(holding,), kwargs={"database": ARCHIVE})
        holder.start()
        waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        wait("both replicas to copy", lambda: self._database.sql(waiting, database=ARCHIVE) == [["2"]], 10)
        for index in range(len(self.replicas)):
            self.kill(index)
        holder.join()

    def rotate(self):
        """The replicas run with short lifetimes, so this only waits for a CA to come and be used."""
        first = self._box.driftstamp.bundle()
        wait("a new CA", lambda: self._box.driftstamp.bundle() != first)
        time.sleep(6)

    def drain(self):
        for gauge in ("driftstamp_history_queue_length", "driftstamp_archive_backlog"):
            wait(gauge, lambda gauge=gauge: not sum(replica.metric(gauge) for replica in self.replicas), 180)


class Phase:
    def __init__(self, box, app, edits, database=None):
        self._box, self._database, self._app = box, database, app
        add_app(box, app)
        self._objects = create_synced(box, app, (config_map(f"object{n}") for n in range(edits // EDITS_PER_OBJECT)))
        self._edits = [(item, f"key{n}") for n in range(EDITS_PER_OBJECT) for item in self._objects]
        self.counts, self._lock = Counter(), threading.Lock()

    def run(self, fault, strict):
        started = time.monotonic()
        threads = [threading.Thread(target=self._write, args=(index, started, strict)) for index in range(WRITERS)]
        for thread in threads:
            thread.start()
        time.sleep(2)
        fault()
        for thread in threads:
            thread.join()

    def _write(self, index, started, strict):
        client = self._box.kubernetes.alice.using("kubectl")
        for number, (target, key) in list(enumerate(self._edits))[index::WRITERS]:
            time.sleep(max(0, started + number / EDITS_A_SECOND - time.monotonic()))
            refusal = self._attempt(client, target, key)
            bypassed = number % 10 == index and not self._attempt(client, strict, key)
            with self._lock:
                self.counts.update({"failed": bool(refusal), "bypasses": bypassed, "strict": number % 10 == index})

    @staticmethod
    def _attempt(client, target, key):
        """The refusal, if any. While the API server itself is away, the write is tried again."""
        for _ in range(600):
            try:
                client.patch(target, {"data": {key: "1"}})
                return None
            except Refused as error:
                if "webhook" in str(error) or error.status not in (429, 500, 503):
                    return error
            except requests.RequestException:
                pass
            time.sleep(0.1)
        raise TimeoutError("the API server did not come back")

    def tally(self):
        live = self._box.kubernetes.admin.list("v1", "ConfigMap", self._app)
        made = {(item["metadata"]["name"], f"data.{key}") for item in live for key in item["data"] if key != "colour"}
        stamped = {(item["metadata"]["name"], path) for item in live for path in changes(item)}

        def pairs(items):
            return [(item["target"]["name"], change["path"]) for item in items for change in item["changes"]]

        stored = pairs(entries := self._box.driftstamp.history(self._app, action="Edit"))
        scanned = pairs(
            json.loads(self._box.driftstamp.command("scan", "-n", self._app, "--kind=cm", "-ojson").stdout)["items"]
        )
        return {
            "Edits": len(made),
            "Failed writes": self.counts["failed"],
            "Attempts in block mode": self.counts["strict"],
            "Bypasses": self.counts["bypasses"],
            "Unstamped": len(made - stamped),
            "Unstamped that scan missed": len(made - stamped - set(scanned)),
            "History recovered": sum("recovered" in entry.get("note", "") for entry in entries),
            "History lost": len(stamped - set(stored)),
            "History doubled": len(stored) - len(set(stored)),
        } | (self._archive_tally(stored) if self._database else {})

    def _archive_tally(self, stored):
        query = f"SELECT object, path FROM driftstamp.changes WHERE namespace = '{self._app}' AND action = 'Edit'"
        archived = [tuple(row) for row in self._database.sql(query, "driftstamp_reader", database=ARCHIVE)]
        return {"Archive lost": len(set(stored) - set(archived)), "Archive doubled": len(archived) - len(set(archived))}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=14_000, help="in all, shared among the seven faults")
    edits = parser.parse_args().edits // 7
    results = {}
    with sandbox(argocd=False, driftstamp=False, controllers=False) as box, postgres() as database:
        database.new_archive(ARCHIVE)
        box.argocd.install()
        box.driftstamp.install({"archiveUrlSecret": "archive", "settings": {"clusterName": "faults"}})
        add_app(box, "strict", "block")
        (strict,) = create_synced(box, "strict", [config_map("guarded")])
        fleet = Fleet(box, database)
        faults = {
            "rolling restart": fleet.roll,
            "kill -9": fleet.kill,
            "hung replica": fleet.hang,
            "API server restart": box.kubernetes.restart_api_server,
            "database outage": fleet.lose_database,
            "kill -9 in mid-copy": fleet.kill_in_mid_copy,
            "CA rotation": fleet.rotate,
        }
        for number, (name, fault) in enumerate(faults.items()):
            progress(name)
            phase = Phase(box, f"phase{number}", edits, database)
            if name == "CA rotation":
                fleet.roll(tls=SHORT_LIVES)
            phase.run(fault, strict)
            fleet.drain()
            results[name] = phase.tally()
            if results[name]["History lost"] and name not in GRACEFUL:
                time.sleep(LOST_SECONDS + 25)  # for a sweep to recover it
                fleet.drain()
                results[name] = phase.tally()
    table("Faults", ["Fault", *results["kill -9"]], [[name, *row.values()] for name, row in results.items()])
    always = ("Failed writes", "Bypasses", "Unstamped that scan missed", "History lost", "History doubled")
    always += ("Archive lost", "Archive doubled")
    missed = [
        f"{name}: {column}"
        for name, row in results.items()
        for column in always + ("Unstamped", "History recovered") * (name in GRACEFUL)
        if row[column]
    ]
    sys.exit(f"Goals missed: {missed}" if missed else 0)


if __name__ == "__main__":
    main()

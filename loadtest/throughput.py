"""Reviews a second on one core, over TLS: driftstamp, both OPA policies and the floor, in one run."""

import base64
import json
import os

import jsonpatch

from loadtest.capture import capture
from loadtest.output import chart, table
from loadtest.peers import HERE, memory, start_peer
from tests.sandbox.api import run
from tests.sandbox.driftstamp import COMMAND
from tests.sandbox.objects import annotations, changes, is_clean
from tests.sandbox.processes import free_port
from tests.sandbox.sandbox import sandbox
from tests.sandbox.tools import HOME, program

CONNECTIONS = 8
PEERS = ("stamp.rego", "fields.rego", "floor")


def check_reply(server, case, reply):
    request, response = json.loads(case.body)["request"], reply["response"]
    assert (response["uid"], response["allowed"]) == (request["uid"], case.decision != "denied" or server == "floor")
    patch = json.loads(base64.b64decode(response.get("patch", "W10=")))
    result, user = jsonpatch.apply_patch(request["object"], patch), request["userInfo"]["username"]
    if server.endswith(".rego"):
        assert user in annotations(result).get("edited", annotations(result).get("edited-by"))
    elif server == "driftstamp" and case.decision == "stamped":
        assert user in {change["user"] for change in changes(result).values()}
        assert not any("held" in change for change in changes(result).values())
        assert result["metadata"]["managedFields"] != request["object"]["metadata"]["managedFields"]
    elif server == "driftstamp":
        assert is_clean(result)


def load(box, url, body, seconds, prefix=()):
    file = box.home / "review.json"
    file.write_bytes(body)
    flags = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=20s", f"--script={HERE / 'post.lua'}"]
    result = json.loads(run([*prefix, program("wrk"), *flags, url, "--", file]).stdout.splitlines()[-1])
    assert not result["errors"], result
    return result


def measure(box, server, case, seconds, cores):
    on_server_core, on_other_core = (("taskset", "-c", core) for core in cores)
    if server == "driftstamp":
        replica = box.driftstamp.spawn("bench", "127.0.0.1", free_port(), (*on_server_core, COMMAND)).wait_until_ready()
    else:
        replica = start_peer(box, server, on_server_core)
    path = case.path if server == "driftstamp" else "/"
    check_reply(
        server, case, replica.request("POST", path, data=case.body, headers={"Content-Type": "application/json"}).json()
    )
    load(box, replica.url + path, case.body, 1, on_other_core)
    result = load(box, replica.url + path, case.body, seconds, on_other_core)
    if server == "driftstamp":
        reviews = "driftstamp_reviews_total"
        assert replica.metric(reviews) == replica.metric(reviews, decision=case.decision) > result["requests"]
    result |= {"rate": result["requests"] / result["seconds"], "memory": memory(replica.process, "VmHWM")}
    box.processes.kill(replica.process)
    return result


def main(options):
    cores = sorted(os.sched_getaffinity(0))[:2]
    assert len(cores) == 2, "this needs two cores"
    with sandbox(controllers=False) as box:
        cases = capture(box)
        (HOME / "reviews").mkdir(exist_ok=True)
        for case in cases:
            (HOME / "reviews" / f"{case.name}.json").write_bytes(case.body)
        box.driftstamp.stop()
        for process in box.argocd.components.values():
            box.processes.kill(process)
        # The API server answers the history writer from the load generator's core.
        for process in (box.kubernetes.api_server, box.kubernetes.etcd, box.kubernetes.controller_manager):
            run(["taskset", "--all-tasks", "--pid", "--cpu-list", cores[1], process.pid])
        results = {
            case.name: {
                server: measure(box, server, case, options.seconds, cores)
                for server in ("driftstamp", *(PEERS if case.decision == "stamped" else PEERS[2:]))
            }
            for case in cases
        }
    _report(cases, results, options.chart)


def _report(cases, results, chart_file):
    rates, details = [], []
    for case in cases:
        found = results[case.name]
        ours = found["driftstamp"]["rate"]
        cells = [f"{found[server]['rate']:,.0f}" if server in found else "" for server in ("driftstamp", *PEERS)]
        ratios = [f"{ours / found[server]['rate']:.1f}x" if server in found else "" for server in PEERS[:2]]
        rates.append([case.name, f"{len(case.body) / 1000:.0f}", *cells, *ratios])
        details.append([case.name] + [
            "{p50:.1f} / {p99:.1f} / {memory:.0f}".format(**found[server]) if server in found else ""
            for server in ("driftstamp", *PEERS)
        ])  # fmt: skip
    table("Reviews a second", ["Review", "KB", "driftstamp", *PEERS, "vs stamp", "vs fields"], rates)
    table("p50 ms / p99 ms / peak MB", ["Review", "driftstamp", *PEERS], details)
    compared = {
        name: {server: found[server]["rate"] for server in found} for name, found in results.items() if len(found) == 4
    }
    chart(chart_file, "Reviews a second on one core", compared)

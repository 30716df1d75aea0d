"""People, controllers, Git and syncs, interleaved at random. RANDOM_STEPS and RANDOM_SEED make a longer run."""

import copy
import os
import random
from collections import Counter
from dataclasses import dataclass, field

from tests.e2e.drawn_fields import Field, number
from tests.kinds import thirty_kinds
from tests.sandbox.api import Refused
from tests.sandbox.application import SYNC_MODES
from tests.sandbox.objects import CONTAINER, changes, is_clean
from webhook.fields.document import ABSENT

STEPS = int(os.environ.get("RANDOM_STEPS", "200")) // len(SYNC_MODES)
SEED = os.environ.get("RANDOM_SEED", "1")


COMMON = [Field("metadata.annotations.a", in_git=True), Field("metadata.labels.a"), Field("metadata.labels.b")]
WORKLOAD = [
    Field(f"{CONTAINER}.env[name=MODE].value", for_controllers=False, in_git=True),
    Field(f"{CONTAINER}.workingDir", in_git=True),
    Field(f"{CONTAINER}.env[name=A]", lambda count: {"name": "A", "value": "1"}, for_controllers=False),
    Field(f"{CONTAINER}.args", lambda count: [f"--{count}"], in_git=True),
    Field("spec.template.metadata.annotations.a"),
    Field("spec.template.metadata.annotations.b"),
    Field("spec.template.spec.nodeSelector.a"),
    Field("spec.template.spec.nodeSelector.b"),
    Field("spec.revisionHistoryLimit", number, 10, in_git=True),
]
CUSTOM = [
    Field("spec.limits.a"),
    Field("spec.limits.b"),
    Field("spec.config.a.b"),
    Field("spec.config.a.c"),
    Field("spec.tier", default="standard", in_git=True),
    Field("spec.rules", lambda count: [{"n": count}], in_git=True),
]
FIELDS = {
    "Deployment": [*WORKLOAD, Field("spec.replicas", lambda count: 2 + count % 3, 1)],
    "StatefulSet": WORKLOAD,
    "DaemonSet": WORKLOAD,
    "ConfigMap": [Field("data.a", in_git=True), Field("data.b", in_git=True)],
    "Secret": [Field("data.a", "{:08}".format, in_git=True), Field("data.b", "{:08}".format)],
    "Service": [
        Field("spec.selector.a", in_git=True),
        Field("spec.selector.b"),
    ],
    "Widget": CUSTOM,
    "Gadget": CUSTOM,
    "CronJob": [
        Field("spec.startingDeadlineSeconds", number, in_git=True),
        Field("spec.failedJobsHistoryLimit", number, 1),
    ],
    "Ingress": [Field("spec.ingressClassName", in_git=True)],
    "Role": [],
    "ServiceAccount": [],
}


@dataclass
class Tracked:
    """What is true of one object, kept without asking driftstamp."""

    name: str
    fields: list
    # For each drifted field, its value before the first edit, and its value now.
    manual: dict = field(default_factory=dict)
    ever_in_git: set = field(default_factory=set)


class Run:
    def __init__(self, app, sync_mode, people, operator):
        self.app, self.sync_mode, self.people, self.operator = app, sync_mode, people, operator
        self.random, self.count, self.log = random.Random(f"{SEED}-{sync_mode}"), 0, []
        self.tally = Counter()
        manifests = [manifest for manifest in thirty_kinds(app.name) if manifest["kind"] in FIELDS]
        app.deploy(*manifests)
        self.objects = [Tracked(item["metadata"]["name"], COMMON + FIELDS[item["kind"]]) for item in manifests]
        for tracked in self.objects:
            tracked.ever_in_git = {found for found in tracked.fields if found.read(app.git[tracked.name]) is not ABSENT}
        self.tracked = self.objects[0]

    def step(self):
        self.count += 1
        # Staying with one object for a while makes its steps meet.
        if self.random.random() < 0.15:
            self.tracked = self.random.choice(self.objects)
        actions = {
            self.edit: 40,
            self.remove: 6,
            self.undo: 14,
            self.control: 14,
            self.commit: 8,
            self.sync: 14,
            self.switch: 4,
        }
        (action,) = self.random.choices(list(actions), list(actions.values()))
        action(self.tracked, self.random.choice(self.tracked.fields))
        self.check(self.tracked)

    def write(self, client, tracked, target, value, manager):
        """The field's value before and after."""
        self.log.append((tracked.name, manager, target.path, value))
        try:
            versions = client.edit(
                self.app.git[tracked.name], lambda live: target.write(live, value), fieldManager=manager
            )
        except Refused as error:
            if "refuses manual edits" not in str(error):
                raise
            self.tally["denied"] += 1
            versions = [self.app[tracked.name]] * 2
        return tuple(map(target.read, versions))

    def by_hand(self, tracked, target, value):
        manager = self.random.choice(["kubectl-edit", "kubectl-patch"])
        before, after = self.write(self.random.choice(self.people), tracked, target, value, manager)
        if before == after:
            return
        self.tally["edits"] += 1
        original = tracked.manual.get(target, (before,))[0]
        tracked.manual[target] = (original, after)
        # A Secret's old value is kept nowhere, so only the undoing of an addition can be seen.
        is_hidden = self.app.git[tracked.name]["kind"] == "Secret" and ".labels." not in target.path
        if after == original and (original is ABSENT or not is_hidden):
            del tracked.manual[target]
            self.tally["undone"] += 1

    def edit(self, tracked, target):
        self.by_hand(tracked, target, target.value(self.count))

    def remove(self, tracked, target):
        self.by_hand(tracked, target, ABSENT)

    def undo(self, tracked, _):
        if tracked.manual:
            target = self.random.choice(list(tracked.manual))
            self.by_hand(tracked, target, tracked.manual[target][0])

    def control(self, tracked, target):
        if target.for_controllers:
            before, after = self.write(self.operator, tracked, target, target.value(self.count), "operator")
            if before != after:
                tracked.manual.pop(target, None)

    def commit(self, tracked, target):
        if target.in_git:
            manifest = copy.deepcopy(self.app.git[tracked.name])
            adopted = tracked.manual.get(target, (ABSENT, ABSENT))[1]
            value = self.random.choice([ABSENT, adopted, target.value(self.count)])
            self.log.append((tracked.name, "git", target.path, value))
            target.write(manifest, value)
            tracked.ever_in_git.add(target)
            self.app.commit(manifest)

    def switch(self, *_):
        self.log.append(mode := self.random.choice(["surface"] * 5 + ["audit", "block"]))
        self.app.set_mode(mode)

    def sync(self, tracked, _):
        self.log.append((tracked.name, "sync"))
        manifest, before = self.app.git[tracked.name], self.app[tracked.name]
        handed = {path for path, change in changes(before).items() if not change.get("held")}
        only = {"group": manifest["apiVersion"].rpartition("/")[0], "kind": manifest["kind"], "name": tracked.name}
        self.app.sync(resources=[only])
        after = self.app[tracked.name]
        self.tally["syncs"] += 1
        for target in tracked.fields:
            was, now, in_git = target.read(before), target.read(after), target.read(manifest)
            original, _ = tracked.manual.get(target, (was, was))
            if in_git is not ABSENT:
                assert now == in_git, target
            elif target.path in changes(after):
                assert now == was and target.path not in handed, target
                self.tally["held through a sync"] += 1
                continue
            elif now != original:
                # Git's silence counts for a field that it once declared, and under Replace or an atomic map.
                is_swept = (
                    self.sync_mode == "replace" or target in tracked.ever_in_git or "spec.selector" in target.path
                )
                assert is_swept and now == target.default, (target, original, was, now)
            self.tally["reverted"] += tracked.manual.pop(target, None) is not None

    def check(self, tracked):
        live = self.app[tracked.name]
        recorded = changes(live)
        assert set(recorded) == {target.path for target in tracked.manual}
        assert is_clean(live) == (not recorded)
        for target, (original, value) in tracked.manual.items():
            change = recorded[target.path]
            assert target.read(live) == value
            assert change.get("omitted") or (change.get("old", ABSENT), change.get("new", ABSENT)) == (original, value)


def test_the_safety_rule_holds_and_the_record_is_true(new_app, alice, bob, operator, sync_mode):
    run = Run(new_app(sync_mode), sync_mode, [alice, bob], operator)
    try:
        for _ in range(STEPS):
            run.step()
    except Exception:
        print(*[step for step in run.log if isinstance(step, str) or step[0] == run.tracked.name][-25:], sep="\n")
        print(run.app[run.tracked.name]["metadata"])
        raise
    print(f"{sync_mode}: {STEPS} steps, {dict(run.tally)}")
    assert run.tally["edits"]
    run.app.sync()
    assert not run.app.refresh()

"""Random steps under auto-sync, each also made to a twin Application in mode `off`.

Nothing may differ between the two but that drift is gone, and each warning must come true. TWIN_STEPS and RANDOM_SEED
make a longer run; TWIN_EPISODE repeats one episode.
"""

import copy
import itertools
import json
import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.e2e.policies import label_policy
from tests.e2e.twin_setups import BY_COMMITS, BY_CONTROLLERS, BY_PEOPLE, GUARDED, ON_THE_APPLICATION, Setup
from tests.sandbox.api import reference
from tests.sandbox.objects import MARKER, TRACKING_ID, annotations, changes, content, is_clean
from tests.sandbox.processes import wait
from tests.sandbox.team_app import TeamApp
from tests.sandbox.tools import progress
from webhook.fields.document import ABSENT

STEPS = int(os.environ.get("TWIN_STEPS", "200"))
SEED = os.environ.get("RANDOM_SEED", "1")
EPISODE_STEPS, AT_ONCE = 10, 5
# What a warning says, and what that promises.
PROMISES = {
    "will revert it at once": "now",
    "will revert it in about": "now",
    "will revert it when its sync window opens": "at the next sync",
    "sync will revert it (": "at the next sync",
    "A sync will leave it": "stays",
    "ny sync will overwrite it": "as in the twin",
    "It is kept": "kept",
}


@dataclass
class Edit:
    original: object
    value: object
    promise: str


def promise_in(warnings, path):
    (line,) = [line for line in warnings.split("299 - ") if f" {path}" in line]
    (promise,) = [promise for words, promise in PROMISES.items() if words in line]
    return promise


def comparable(live):
    """The content without what differs between any two Applications."""
    body = copy.deepcopy(content(live))
    del body["annotations"][TRACKING_ID]
    for name in ("clusterIP", "clusterIPs"):
        body.get("spec", {}).pop(name, None)
    return body


def identity(live):
    return live["metadata"]["uid"], live.get("spec", {}).get("clusterIP")


class Episode:
    def __init__(self, box, number):
        self.random = random.Random(f"{SEED}-{number}")
        self.setup = setup = Setup.draw(self.random)
        self.person = box.kubernetes.alice.using("kubectl-edit")
        self.operator = box.kubernetes.admin.acting_as("system:serviceaccount:operators:any", agent="operator")
        self.log, self.tally, self.edits, self.count = [f"episode {number}: {setup}"], Counter(), {}, 0
        self.ours, self.twin = self.apps = [
            TeamApp(
                box.argocd, f"team-{SEED}-{number}-{mode}", setup.sync_mode, automated=setup.automated, mode=mode,
                options=setup.options, parent=setup.has_parent, ignoreDifferences=setup.ignore_rules(),
            )
            for mode in ("surface", "off")
        ]  # fmt: skip
        self.has_parted = False

    def start(self):
        for app in self.apps:
            if self.setup.has_policy:
                self.operator.patch(
                    reference("v1", "Namespace", app.namespace), {"metadata": {"labels": {"guard": "team"}}}
                )
            app.deploy(*self.setup.manifests())
            for name, field in BY_CONTROLLERS.items():
                self.write(self.operator, app, name, field, field.value(1))
            app.settle()

    def step(self):
        self.count += 1
        actions = {self.edit: 46, self.undo: 6, self.control: 12, self.sync: 7}
        if not self.ours.is_window_closed:
            actions |= {self.commit: 9, self.commit_elsewhere: 14, self.hotfix: 8}
        if self.setup.has_windows:
            actions[self.toggle_window] = 16
        if self.setup.has_parent:
            actions[self.edit_application] = 12
        (action,) = self.random.choices(list(actions), list(actions.values()))
        self.before = [self.read(app) for app in self.apps]
        self.full_syncs = [app.full_syncs() for app in self.apps]
        self.marked = {name for name, live in self.before[0].items() if MARKER in annotations(live)}
        # The objects that the step syncs with or without driftstamp, and whether it syncs what is marked.
        self.due, self.syncs, self.is_manual = set(), False, False
        action()
        self.out_of_sync = self.ours.settle()
        self.twin.settle()
        self.check(action)
        self.check_shown()
        self.tally["steps"] += 1

    def read(self, app):
        return {name: app[name] for name in BY_PEOPLE}

    def write(self, client, app, name, field, value):
        return client.edit(app.git[name], lambda live: field.write(live, value, app.git[name]))

    def hotfix(self):
        """An edit under an unlock. One that Git contradicts is tried with a sync and undone, as it never settles."""
        name = self.random.choice(list(BY_PEOPLE))
        window = reference("driftstamp.dev/v1alpha1", "Unlock", f"step{self.count}", self.ours.namespace)
        self.person.create(window | {"spec": {"reason": "hotfix", "duration": "1h"}})
        wait("the unlock", lambda: self.is_unlocked(name))
        field = self.edit(name)
        self.person.delete(window)
        wait("the lock", lambda: not self.is_unlocked(name))
        if field is None or self.edits[name, field].promise != "kept":
            return
        edit = self.edits.pop((name, field))
        self.sync()
        assert field.read(self.ours[name]) == edit.value, "the hotfix was lost"
        self.ours.wait("OutOfSync", lambda: name in self.ours.out_of_sync())
        for app in self.apps:
            self.write(self.person, app, name, field, edit.original)
            app.settle()
        if controlled := BY_CONTROLLERS.get(name):
            # Self-heal's syncs keep a controller's field, as they do on any marked object.
            now = controlled.read(self.ours[name])
            assert now in (controlled.read(self.before[0][name]), controlled.read(self.twin[name]))
            self.level(self.operator, self.read(self.twin), name, controlled, now)

    def is_unlocked(self, name):
        tried = self.person.patch(self.ours.git[name], {"metadata": {"finalizers": ["example.com/a"]}}, dryRun="All")
        return (
            "hotfix" in json.dumps(changes(tried)["metadata.finalizers[=example.com/a]"])
            or "be kept" in self.person.warnings
        )

    def edit(self, name=None):
        name = name or self.random.choice(list(BY_PEOPLE))
        field = self.random.choice(BY_PEOPLE[name] + [GUARDED] * self.setup.has_policy)
        value = field.value(self.count + 10)
        if value == field.read(self.before[0][name]):
            return None
        self.write(self.person, self.twin, name, field, value)
        before, after = self.write(self.person, self.ours, name, field, value)
        self.log.append(f"edit {name} {field.path} = {value}: {self.person.warnings}")
        original = self.edits[name, field].original if (name, field) in self.edits else field.read(before)
        self.edits[name, field] = Edit(original, value, promise_in(self.person.warnings, field.path))
        self.follow_withdrawals(name, after, is_warned="now holds" in self.person.warnings)
        change = changes(after)[field.path]
        self.tally["kept" if "kept" in change else change.get("reason", "handed over")] += 1
        if MARKER in annotations(after):
            self.marked.add(name)
            self.ours.wait("Argo CD to see the marker", lambda: self.has_noticed(name))
        return field

    def has_noticed(self, name):
        status = self.ours.status()
        is_listed = any(
            item["name"] == name and item.get("status") == "OutOfSync" for item in status.get("resources", ())
        )
        is_failing = any("Error" in condition["type"] for condition in status.get("conditions", ()))
        return is_listed or is_failing or MARKER not in annotations(self.ours[name])

    def undo(self):
        if undoable := [key for key in self.edits if key[1] is not GUARDED]:
            name, field = key = self.random.choice(undoable)
            self.log.append(f"undo {name} {field.path}")
            original = self.edits.pop(key).original
            for app in self.apps:
                self.write(self.person, app, name, field, original)

    def control(self):
        name, field = self.random.choice(list(BY_CONTROLLERS.items()))
        self.log.append(f"control {name}")
        for app, before in zip(self.apps, self.before, strict=True):
            before[name] = self.write(self.operator, app, name, field, field.value(self.count + 10))[1]
        self.follow_withdrawals(name, self.before[0][name], is_warned=True)

    def follow_withdrawals(self, name, live, is_warned):
        """A later write can turn a hand-over into a hold. A person who makes that write must be warned."""
        for (edited, field), edit in self.edits.items():
            change = changes(live).get(field.path, {}) if edited == name else {}
            if edit.promise == "at the next sync" and "held" in change and not change.get("declared"):
                assert is_warned
                edit.promise = "as in the twin"

    def commit(self):
        name, field = self.random.choice(list(BY_COMMITS.items()))
        self.log.append(f"commit {name}")
        for app in self.apps:
            field.write(app.git[name], f"v{self.count}")
            app.commit()
        if self.setup.automated is None:
            self.sync()
        self.due, self.syncs = {name}, True
        for app in self.apps:
            app.settle()
            assert field.read(app[name]) == f"v{self.count}", "a deploy was lost"

    def commit_elsewhere(self):
        self.log.append("commit elsewhere")
        self.syncs = self.setup.automated is not None
        for app in self.apps:
            app.commit_elsewhere()

    def sync(self):
        self.log.append("sync")
        self.syncs = self.is_manual = True
        for app in self.apps:
            app.sync()

    def toggle_window(self):
        closed = not self.ours.is_window_closed
        self.log.append(f"window closed: {closed}")
        self.syncs = not closed and self.ours.heals
        for app in self.apps:
            app.close_window(closed)

    def edit_application(self):
        """A person edits the Application itself, which its parent heals."""
        field = self.random.choice(ON_THE_APPLICATION)
        original, value = field.read(self.ours.live()), field.value(self.count + 10)
        _, after = self.person.edit(self.ours.manifest, lambda live: field.write(live, value))
        self.log.append(f"edit the Application's {field.path}: {self.person.warnings}")
        self.tally[changes(after)[field.path].get("reason", "handed over")] += 1
        promise = promise_in(self.person.warnings, field.path)
        self.ours.parent.settle()
        assert field.read(self.ours.live()) == {"now": original, "stays": value}[promise]

    def check(self, action):
        ours, twin = (self.read(app) for app in self.apps)
        new_syncs = [app.full_syncs() - count for app, count in zip(self.apps, self.full_syncs, strict=True)]
        # Argo CD sometimes starts one automated sync twice, with or without driftstamp.
        was_repeated, new_syncs = new_syncs[0] > 1, [min(count, 1) for count in new_syncs]
        assert self.ours.last_sync()["phase"] == "Succeeded"
        # A later commit may start a sync of all while a marker waits. Only the marked objects are safe from that.
        self.has_parted = action == self.commit_elsewhere and new_syncs[0] > new_syncs[1]
        assert self.marked or not self.has_parted
        if not self.has_parted and new_syncs[0] != new_syncs[1]:
            assert (self.ours.heals, self.setup.hook_policy, new_syncs) == (True, None, [1, 0]), (
                "hooks, or self-heal off"
            )
            self.twin.sync(dryRun=True)  # so that both have now tried this revision
            self.twin.settle()
        self.due |= {name for name, field in self.edits if field.read(self.ours.git[name]) is not ABSENT}
        self.check_promises(ours, twin, self.syncs or bool(new_syncs[0]))
        for name in self.marked if self.has_parted else BY_PEOPLE:
            if name in self.marked - self.due and name in BY_CONTROLLERS and not (self.is_manual or was_repeated):
                # An automated sync of a marked object keeps the controller's field, also where the twin's resets it.
                self.level(
                    self.operator, twin, name, BY_CONTROLLERS[name], BY_CONTROLLERS[name].read(self.before[0][name])
                )
            assert comparable(ours[name]) == comparable(twin[name]), name
            was_remade = [
                identity(now[name]) != identity(was[name]) for now, was in zip((ours, twin), self.before, strict=True)
            ]
            assert was_remade[0] == was_remade[1], f"{name} was made again"
            assert set(changes(ours[name])) == {field.path for edited, field in self.edits if edited == name}, name
            assert is_clean(ours[name]) == (not changes(ours[name])), name

    def check_shown(self):
        """Each edit that is left is in Argo CD's diff, or else in the condition, which lists up to eight fields."""
        unseen = {name for name, _ in self.edits} - self.out_of_sync

        def is_told():
            text = self.ours.warning()
            return all(f"/{name} in " in text or " more. See" in text for name in unseen)

        wait("the condition", is_told, 20)

    def check_promises(self, ours, twin, has_synced):
        for (name, field), edit in list(self.edits.items()):
            now, where = field.read(ours[name]), f"{name} {field.path}, promised: {edit.promise}"
            is_due = edit.promise == "now" or (edit.promise == "at the next sync" and has_synced)
            if "kept" in changes(self.before[0][name]).get(field.path, {}) | changes(ours[name]).get(field.path, {}):
                assert now == edit.value, where
                self.level(self.person, twin, name, field, now)
            elif is_due and field is GUARDED:
                assert changes(ours[name])[field.path]["reason"] == "refused", where
            elif is_due and changes(ours[name]).get(field.path, {}).get("reason") == "refused":
                assert (name, GUARDED) in self.edits, where
            elif is_due:
                assert now == edit.original, where
                self.level(self.person, twin, name, field, now)
            elif edit.promise != "as in the twin":
                assert now == edit.value, where
                assert edit.promise == "stays" or name in self.out_of_sync, where
            if now != edit.value:
                del self.edits[name, field]
            elif is_due:
                edit.promise = "stays"

    def level(self, client, twin, name, field, value):
        """Make in the twin a difference that is allowed, so that any other shows."""
        if field.read(twin[name]) != value:
            twin[name] = self.write(client, self.twin, name, field, value)[1]


def run_episode(box, number, steps):
    episode = Episode(box, number)
    try:
        episode.start()
        while episode.count < steps and not episode.has_parted:
            episode.step()
    except Exception as error:
        error.add_note("\n".join(episode.log))
        raise
    finally:
        for app in episode.apps:
            app.remove()
    return episode.tally


def test_nothing_differs_from_a_twin_without_driftstamp_but_that_drift_is_gone(box):
    only = os.environ.get("TWIN_EPISODE")
    numbers = iter(map(int, only.split(","))) if only else itertools.count(1)
    tally, failures, lock, stopping = Counter(), [], threading.Lock(), threading.Event()

    def work(_):
        while tally["steps"] < STEPS and not stopping.is_set() and (number := next(numbers, None)):
            try:
                result = run_episode(box, number, EPISODE_STEPS)
            except Exception as error:
                failures.append(error)
                progress(f"Episode {number} failed: {error!r:.300}")
                if len(failures) >= AT_ONCE:
                    stopping.set()
                continue
            with lock:
                tally.update(result)

    with label_policy(box.kubernetes.admin), ThreadPoolExecutor(AT_ONCE) as pool:
        try:
            list(pool.map(work, range(AT_ONCE)))
        finally:
            stopping.set()
    print(dict(tally.most_common()))
    if failures:
        raise ExceptionGroup("episodes failed", failures)
    assert tally["handed over"] > tally["steps"] / 10

import itertools

import pytest

from tests.sandbox.application import SYNC_MODES, Application
from tests.sandbox.kubernetes import CAROL
from tests.sandbox.objects import DEFINITIONS
from tests.sandbox.sandbox import sandbox
from tests.sandbox.team_app import TeamApp

_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def box(request):
    # Shows the progress of starting up, which takes a while on the first run.
    with request.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        manager = sandbox()
        started = manager.__enter__()
    try:
        started.kubernetes.define(*DEFINITIONS)
        yield started
    finally:
        manager.__exit__(None, None, None)


@pytest.fixture(autouse=True)
def no_internal_errors(request):
    """The recorder fails open, which would let a crash pass for an edit that was rightly left alone."""
    log = request.getfixturevalue("own_box" if "own_box" in request.fixturenames else "box").home / "driftstamp.log"
    log.touch()
    start = log.stat().st_size
    yield
    lines = log.read_bytes()[start:].decode().splitlines()
    assert not [line for line in lines if "internal error" in line or "could not store" in line or line[0] != "{"]


@pytest.fixture
def admin(box):
    return box.kubernetes.admin


@pytest.fixture
def alice(box):
    return box.kubernetes.alice


@pytest.fixture
def bob(box):
    return box.kubernetes.bob


@pytest.fixture
def operator(admin):
    """A controller that no list names."""
    return admin.acting_as("system:serviceaccount:operators:brand-new", agent="brand-new-operator")


@pytest.fixture(params=SYNC_MODES)
def sync_mode(request):
    return request.param


@pytest.fixture(params=["surface", "block"])
def mode(request):
    return request.param


def _maker(box, kind, prefix):
    made = []

    def make(sync_mode="client", mode=None, **options):
        made.append(kind(box.argocd, f"{prefix}{next(_numbers)}", sync_mode, mode=mode, **options))
        return made[-1]

    yield make
    for app in made:
        app.remove()


@pytest.fixture
def new_app(box):
    yield from _maker(box, Application, "app")


@pytest.fixture
def team_app(box):
    yield from _maker(box, TeamApp, "team-")


@pytest.fixture
def editor_in(box):
    """Gives a user who has the `edit` role in one namespace, and nothing else."""

    def bind(app):
        box.kubernetes.bind("edit", {"kind": "User", "name": CAROL}, app.namespace)
        return box.kubernetes.carol

    return bind


@pytest.fixture
def reinstall(box):
    """Changes the chart's values, or the running replica, for one test."""
    changed = []

    def install(values=None, **settings):
        if values:
            box.driftstamp.install(values)
            changed.append(values)
        return box.driftstamp.start(**settings)

    yield install
    if changed:
        box.driftstamp.install()
    box.driftstamp.start()


@pytest.fixture
def configure_argocd(box):
    yield box.argocd.configure
    box.argocd.configure({})

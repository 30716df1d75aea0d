import base64
import itertools
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.sandbox.api import reference
from tests.sandbox.application import SYNC_MODES, Application
from tests.sandbox.objects import DEFINITIONS
from tests.sandbox.sandbox import sandbox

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


@pytest.fixture
def new_app(box):
    made = []

    def make(sync_mode="client", mode=None, **options):
        made.append(Application(box.argocd, f"app{next(_numbers)}", sync_mode, **options))
        if mode:
            made[-1].set_mode(mode)
        return made[-1]

    yield make
    for app in made:
        app.remove()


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


@pytest.fixture
def rewriting_webhook(box, admin):
    """Two other webhooks, one before driftstamp and one after, that lower-case a Widget's size and add a note."""

    class Rewriter(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
            size = request["object"]["spec"]["size"]
            note = {"op": "add", "path": "/metadata/annotations/touched", "value": "yes"}
            patch = [note if "before" in self.path else {"op": "add", "path": "/spec/size", "value": size.lower()}]
            encoded = base64.b64encode(json.dumps(patch).encode()).decode()
            response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": encoded}
            body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Rewriter)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(box.home / "serving.crt", box.home / "serving.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    registered = []

    def register(namespace):
        for name in ("before", "z-after"):
            url = f"https://127.0.0.1:{server.server_port}/{name}"
            hook = {
                "name": "rewrite.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {
                    "url": url,
                    "caBundle": base64.b64encode(box.kubernetes.ca_file.read_bytes()).decode(),
                },
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
                "rules": [
                    {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["widgets"], "operations": ["UPDATE"]}
                ],
            }
            registration = reference("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name)
            registered.append(admin.create(registration | {"webhooks": [hook]}))
        time.sleep(1)

    yield register
    for registration in registered:
        admin.delete(registration)
    server.shutdown()

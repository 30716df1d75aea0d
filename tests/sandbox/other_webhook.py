"""Another webhook in the same cluster."""

import base64
import json
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.sandbox.api import reference


@contextmanager
def registered(box, name, url, namespace, resources, kind="Mutating", operation="UPDATE"):
    """The API server calls webhook configurations in the order of their names."""
    hook = {
        "name": "other.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": url, "caBundle": base64.b64encode(box.kubernetes.ca_file.read_bytes()).decode()},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace} if namespace else {}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": resources, "operations": [operation]}],
    }
    manifest = reference("admissionregistration.k8s.io/v1", f"{kind}WebhookConfiguration", name)
    box.kubernetes.admin.create(manifest | {"webhooks": [hook]})
    time.sleep(0.5)
    try:
        yield
    finally:
        box.kubernetes.admin.delete(manifest)


@contextmanager
def other_webhook(box, name, namespace, resources, mutate, **registration):
    """`mutate` gets each review's body and returns a JSON patch, or for a validating webhook whether it allows it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            result = mutate(body)
            response = {"uid": json.loads(body)["request"]["uid"], "allowed": result is not False}
            if not isinstance(result, bool):
                patch = base64.b64encode(json.dumps(result or []).encode()).decode()
                response |= {"patchType": "JSONPatch", "patch": patch}
            answer = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer.encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(box.home / "serving.crt", box.home / "serving.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        with registered(box, name, f"https://127.0.0.1:{server.server_port}/", namespace, resources, **registration):
            yield
    finally:
        server.shutdown()

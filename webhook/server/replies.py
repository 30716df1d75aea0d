"""A verdict as an AdmissionReview response."""

from typing import Any

from webhook.admission.verdict import Verdict
from webhook.history import notices
from webhook.model.record import encode


def reply(uid: str, verdict: Verdict) -> bytes:
    response: dict[str, Any] = {"uid": uid, "allowed": not verdict.denial}
    if verdict.denial:
        # Forced client-side apply answers 409 and 422 by deleting the object.
        response["status"] = {"code": 403, "reason": "Forbidden", "message": verdict.denial}
    if verdict.patch:
        # Bytes are written as base64.
        response["patchType"], response["patch"] = "JSONPatch", encode(verdict.patch)
    if verdict.warnings:
        response["warnings"] = verdict.warnings
    if verdict.entry:
        response["auditAnnotations"] = {"change": encode(notices.brief(verdict.entry)).decode()}
    return encode({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

"""What the index, the condition and a notification say of an edit."""

from array import array

import pytest

from tests.sandbox.objects import secret
from tests.unit.reviews import NOW
from tests.unit.simulated import Simulated
from webhook.argo.application import Application
from webhook.index.mending import by_argo_cd
from webhook.index.warning import message


@pytest.mark.parametrize(
    ("method", "key", "stays"), [("server", "user", "none"), ("server", "new", "all"), ("replace", "new", "none")]
)
def test_a_second_edit_is_told_to_stay_only_if_it_does(method, key, stays):
    verdict = Simulated(secret("keys"), method).edit({f"data.{key}": "MQ=="}).edit({f"data.{key}": "Mg=="}).verdict
    text = message([verdict.summary], "shop", "", replaces=method == "replace")
    assert (verdict.entry.stays, "a sync overwrites it" in text) == (stays, stays == "none")


@pytest.mark.parametrize(("compared", "fields"), [(NOW - 1, 25), (NOW + 60, 0)])
def test_argo_cds_word_on_a_secret_counts_once_it_has_compared_again(compared, fields):
    keys = {f"key{number}": "MQ==" for number in range(25)}
    summary = Simulated(secret("keys", **keys)).edit({f"data.{key}": "Mg==" for key in keys}).verdict.summary
    app = Application("shop", "argocd", inventory=array("q", [hash(("", "Secret", "shop", "keys"))]), compared=compared)
    assert by_argo_cd(summary, app).fields == fields

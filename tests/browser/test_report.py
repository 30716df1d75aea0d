"""The report, in a real browser."""

import os
import shutil
import sys

import pytest
from playwright.sync_api import sync_playwright

from tests.sandbox.api import run
from tests.sandbox.tools import progress
from webhook.cli.commands.report import render
from webhook.cli.drifted import Drifted
from webhook.cli.entries import Stored
from webhook.model.ends import End, Status
from webhook.model.entry import Entry, Target
from webhook.model.record import Change
from webhook.model.times import timestamp

NOW = 1_798_880_000
MARKUP = '"></title><script>document.title="owned"</script><img src=x onerror=alert(1)>'


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if chromium is None:
        progress("Installing Playwright's Chromium")
        run([sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"])
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def show(browser, tmp_path):
    def open_page(items, entries, problems=()):
        (tmp_path / "report.html").write_text(render(items, entries, "All namespaces", problems, NOW), "utf-8")
        page, requests = browser.new_page(viewport={"width": 1200, "height": 1100}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        page.screenshot(path=tmp_path / "report.png")
        assert (len(requests), page.title()) == (1, "Drift report")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    return open_page


def rows(count, text="web"):
    items, entries = [], []
    for number in range(count):
        time, user, app = (
            timestamp(NOW - number**1.6),
            f"{text}-user{number % 13 // 3}",
            f"{text}-app{number % 23 // 2}",
        )
        target = Target("apps/v1", "Deployment", f"{text}-{number}", text)
        change = Change(
            f"spec.{text}", "replace", "old", {text: text}, user, "kubectl-edit", time, held=text * (number % 2)
        )
        items.append(Drifted(target, app, [change]))
        how = "adopted" if number % 4 == 1 else "reverted"
        entry = Entry("Edit", time, user, target, app=app, changes=[change], reason=text)
        entries.append(Stored("name", entry, Status(how, (End(how, time, text, text, text, changes=(0,)),))))
    return items, entries[::-1]


def test_markup_stays_text(show):
    page = show(*rows(2, MARKUP), [MARKUP])
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    page.get_by_label("User").select_option(f"{MARKUP}-user0")
    assert page.locator(".entry:visible").count() == 2
    assert (
        page.locator(".problem").inner_text()
        == page.locator(".held").first.inner_text().removeprefix("held: ")
        == MARKUP
    )


def test_empty(show):
    assert "No drift is on record." in show([], []).inner_text("body")
    assert "No drift is on record." not in show([], [], ["not checked: secrets"]).inner_text("body")


def test_the_charts_add_up(show):
    page = show(*rows(500))
    assert page.locator(".drift").count() == page.locator(".entry").count() == 500
    for section in page.locator(".breakdowns section").all():
        assert sum(map(int, section.locator("b").all_inner_texts())) == 500
    assert sum(page.eval_on_selector_all(".timeline div", "bars => bars.map(bar => +bar.title.split(': ')[1])")) == 500
    last = page.locator(".entry").nth(496)
    last.locator("summary").click()
    last.scroll_into_view_if_needed()
    assert last.locator(".old").inner_text() == '- "old"'
    assert last.locator("summary .end").inner_text() == "reverted"
    assert last.locator(".field .end").inner_text().endswith("by web (revision web): web")


def test_ten_thousand_entries_are_filtered_and_searched(show):
    items, entries = rows(10_000)
    page = show(items[:30], entries)

    def shown():
        return page.locator("output").inner_text()

    assert shown() == "Objects shown: 30. Entries shown: 10000."
    assert page.locator(".headings").last.inner_text().split("\n")[-1] == "Field and reason"
    page.get_by_label("How it ended").select_option("adopted")
    assert shown() == "Objects shown: 0. Entries shown: 2500."
    page.get_by_label("Application").select_option("web-app0")
    page.get_by_label("User").select_option("web-user0")
    page.get_by_label("Kind").select_option("Deployment")
    wanted = [n for n in range(10_000) if n % 4 == 1 and n % 23 < 2 and n % 13 < 3]
    assert shown() == f"Objects shown: 0. Entries shown: {len(wanted)}."
    page.get_by_label("Search").fill(f"OLD deployment/web-{wanted[-1]}")
    (row,) = page.locator(".entry:visible summary").all()
    row.scroll_into_view_if_needed()
    assert row.inner_text().endswith("changed spec.web\nweb")

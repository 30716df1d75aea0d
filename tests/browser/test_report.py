"""The report, in a real browser."""

from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.sandbox.processes import wait
from tests.sandbox.tools import program
from webhook.cli.commands.report import render
from webhook.cli.drifted import Drifted
from webhook.cli.entries import Stored
from webhook.model.ends import End, Status
from webhook.model.entry import Entry, Target
from webhook.model.record import Change
from webhook.model.times import timestamp

NOW = 1_798_880_000
MARKUP = '"></title><script>document.title="owned"</script><img src=x onerror=alert(1)>'


# Nothing may leave the machine, and the page needs nothing.
OFFLINE = {"network.dns.disabled": True, "network.captive-portal-service.enabled": False, "app.update.enabled": False}


class Page:
    def __init__(self, driver):
        self.run, self._driver = driver.execute_script, driver

    def all(self, selector):
        return self._driver.find_elements(By.CSS_SELECTOR, selector)

    def count(self, selector):
        return self.run("return document.querySelectorAll(arguments[0]).length", selector)

    def text(self, selector):
        return self._driver.find_element(By.CSS_SELECTOR, selector).text

    def control(self, label):
        return self._driver.find_element(By.XPATH, f"//label[starts-with(., '{label}')]/*")

    def choose(self, label, value):
        (option,) = [each for each in Select(self.control(label)).options if each.get_attribute("value") == value]
        option.click()

    def scroll_to(self, element):
        """Rows are laid out only once they are in view."""
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        wait("the row", lambda: element.text, 10)
        return element


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    prefix, options = Path(program("firefox")).parents[1], webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin/FirefoxApp/firefox")
    options.add_argument("--headless")
    for name, value in OFFLINE.items():
        options.set_preference(name, value)
    env = {"HOME": str(tmp_path_factory.mktemp("home")), "LD_LIBRARY_PATH": str(prefix / "lib")}
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"), env=env)) as driver:
        driver.set_window_size(1200, 1100)
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def open_page(items, entries, problems=()):
        (tmp_path / "report.html").write_text(render(items, entries, "All namespaces", problems, NOW), "utf-8")
        browser.get((tmp_path / "report.html").as_uri())
        browser.save_screenshot(tmp_path / "report.png")
        page = Page(browser)
        assert (page.count("[src], link, iframe, object"), browser.title) == (0, "Drift report")
        assert page.run("return performance.getEntriesByType('resource').length") == 0
        assert page.run("return document.documentElement.scrollWidth <= innerWidth")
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
        entry = Entry(
            "Edit", time, user, target, app=app, cluster=f"{text}-{number % 3}", changes=[change], reason=text
        )
        entries.append(Stored("name", entry, Status(how, (End(how, time, text, text, text, changes=(0,)),))))
    return items, entries[::-1]


def test_markup_stays_text(show):
    page = show(*rows(2, MARKUP), [MARKUP])
    assert (page.count("script"), page.count("img")) == (1, 0)
    page.choose("User", f"{MARKUP}-user0")
    assert page.count(".entry:not([hidden])") == 2
    assert page.text(".problem") == page.all(".held")[0].get_property("textContent").removeprefix("held: ") == MARKUP


def test_empty(show):
    assert "No drift is on record." in show([], []).text("body")
    assert "No drift is on record." not in show([], [], ["not checked: secrets"]).text("body")


def test_the_charts_add_up(show):
    page = show(*rows(500))
    assert page.count(".drift") == page.count(".entry") == 500
    for number in (1, 2, 3):
        assert sum(int(bar.text) for bar in page.all(f".breakdowns section:nth-child({number}) b")) == 500
    assert sum(int(bar.get_attribute("title").split(": ")[1]) for bar in page.all(".timeline div")) == 500
    page.scroll_to(page.all(".entry summary")[496]).click()
    assert page.text(".entry[open] .old") == '- "old"'
    assert page.text(".entry[open] summary .end") == "reverted"
    assert page.text(".entry[open] .field .end").endswith("by web (revision web): web")


def test_an_archive_is_shown_by_cluster(show):
    page = show(None, rows(10, MARKUP)[1])
    assert [cell.text for cell in page.all("tr:nth-child(2) td")][:3] == [f"{MARKUP}-0", "4", "0"]
    page.choose("Cluster", f"{MARKUP}-1")
    assert (page.text("output"), "Live drift" in page.text("body")) == ("Entries shown: 3.", False)


def test_ten_thousand_entries_are_filtered_and_searched(show):
    items, entries = rows(10_000)
    page = show(items[:30], entries)
    assert page.text("output") == "Objects shown: 30. Entries shown: 10000."
    assert page.all(".headings")[-1].text.split("\n")[-1] == "Field and reason"
    page.choose("How it ended", "adopted")
    assert page.text("output") == "Objects shown: 0. Entries shown: 2500."
    for label, value in (("Application", "web-app0"), ("User", "web-user0"), ("Kind", "Deployment")):
        page.choose(label, value)
    wanted = [n for n in range(10_000) if n % 4 == 1 and n % 23 < 2 and n % 13 < 3]
    assert page.text("output") == f"Objects shown: 0. Entries shown: {len(wanted)}."
    page.control("Search").send_keys(f"OLD deployment/web-{wanted[-1]}")
    (row,) = page.all(".entry:not([hidden]) summary")
    assert page.scroll_to(row).text.endswith("changed spec.web\nweb")

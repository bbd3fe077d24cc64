import pytest

from benchtasks.results import sinks
from tests.needs import need
from tests.results.browser import CHROMIUM, Browser


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    need(CHROMIUM, "the report's tests need chromium")
    started = Browser(tmp_path_factory.mktemp("chromium"))
    yield started
    started.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report. No page may log, ask for anything but itself, or link to nothing."""
    path = tmp_path / "report.html"

    def open_report(result, **options):
        sinks.write(sinks.Sink("html", path), result)
        browser.open(path, **options)
        return browser

    yield open_report
    assert browser.complaints == []
    assert browser.requests == [path.as_uri()]
    assert set(browser.each("a[href^='#']", "node.hash")) <= set(
        browser.each("[id]", "'#' + node.id")
    )
    assert not browser.js(r"/\b(NaN|undefined|null|Infinity)\b/.test(document.body.innerText)")

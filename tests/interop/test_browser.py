"""The SVG and the page, clicked through in Chromium. Screenshots go to build/interop/."""

import pytest
from exports import ODD_TEXT, with_odd_names
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from support import BUILD


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    for argument in (
        *("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1300,1500"),
        *("--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"),
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver


@pytest.fixture
def show(tapline, build, chromium):
    """Opens an export of `known` with odd names. Its scripts must run without an error."""
    tapline.profile(with_odd_names(build("known.c"), tapline.folder))

    def open_export(name, *options):
        tapline("export", "-o", name, *options)
        chromium.get((tapline.folder / name).as_uri())

    yield open_export
    assert chromium.get_log("browser") == []


def frame(graph, name):
    found = graph.find_elements(By.CSS_SELECTOR, ".frame:not([display]) text")
    return next(text.find_element(By.XPATH, "..") for text in found if text.get_property("textContent") == name)


def percent(graph, name):
    return float(frame(graph, name).get_attribute("width").rstrip("%"))


def click(graph, name):
    frame(graph, name).find_element(By.CSS_SELECTOR, "rect").click()


def text_of(graph, selector):
    return graph.find_element(By.CSS_SELECTOR, selector).get_property("textContent")


def test_the_flame_graph_zooms_and_searches(tapline, chromium, show):
    show("a.svg")
    share = 100 * 100000 / tapline.report()["alloc"]["bytes"]
    assert percent(chromium, ODD_TEXT) == pytest.approx(share, abs=0.001)
    click(chromium, ODD_TEXT)
    assert percent(chromium, ODD_TEXT) == percent(chromium, "main") == pytest.approx(100)
    with pytest.raises(StopIteration):
        frame(chromium, "spike")
    click(chromium, "all")
    assert percent(chromium, ODD_TEXT) == pytest.approx(share) and "all (2.20 MiB" in text_of(chromium, ".details")

    chromium.find_element(By.CSS_SELECTOR, "input").click()
    webdriver.ActionChains(chromium).send_keys("alert(1").perform()
    assert text_of(chromium, "output") == f"{share:.1f}% matches"
    webdriver.ActionChains(chromium).send_keys(Keys.BACKSPACE * 7, "^(main|spike)$").perform()
    assert text_of(chromium, "output") == "100.0% matches"
    assert len(chromium.find_elements(By.CSS_SELECTOR, ".match")) == 2
    chromium.save_screenshot(str(BUILD / "interop" / "flamegraph.png"))


def test_the_page_has_a_working_graph_for_each_metric(tapline, chromium, show):
    show("a.html", "--metric", "peak_bytes")
    alloc = tapline.report()["alloc"]
    assert chromium.title.startswith("odd <b>&") and not chromium.find_elements(By.CSS_SELECTOR, "img, h1 b")
    assert "peak 1.05 MiB" in text_of(chromium, ".timeline") and ODD_TEXT in text_of(chromium, "section:has(.timeline) ~ section pre")

    def shown():
        (graph,) = [item for item in chromium.find_elements(By.CSS_SELECTOR, ".metrics ~ div") if item.is_displayed()]
        return graph

    assert shown().get_attribute("id") == "alloc.peak_bytes"
    for field in "count", "bytes", "temporary_count", "live_bytes":
        chromium.find_element(By.CSS_SELECTOR, f"[data-graph='alloc.{field}']").click()
        assert int(frame(shown(), "all").get_attribute("data-value")) == alloc[field]
    click(shown(), "uses_wrapper")
    assert percent(shown(), "xmalloc") == pytest.approx(100)
    shown().find_element(By.CSS_SELECTOR, "input").send_keys("xmalloc")
    assert text_of(shown(), "output") == "4.7% matches"
    chromium.save_screenshot(str(BUILD / "interop" / "page.png"))

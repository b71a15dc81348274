"""The HTML report, driven in headless Chromium as a reader would drive it."""

import os
import shutil

import pytest
from scripted import EPOCH, SECOND, Script, report, shop
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

HOSTILE = "</script><img src=x onerror=\"document.title='owned'\"><!--"
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1400,1000"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS.split() + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.add_argument(f"--user-data-dir={tmp_path_factory.mktemp('chromium')}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


class Page:
    def __init__(self, browser, directory):
        self.browser, self.directory = browser, directory

    def open(self, script, *options):
        report(script.write(self.directory / "in.jfr"), "-o", self.directory / "out.html", *options)
        self.browser.get((self.directory / "out.html").as_uri())
        return self

    def __getitem__(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def evaluate(self, expression, *arguments):
        return self.browser.execute_script(f"return {expression}", *arguments)

    def texts(self, selector):
        return self.evaluate(
            "[...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def frame(self, name):
        return self.browser.find_element(By.XPATH, f"//*[@id='flame']/*[.='{name}']")

    def share(self, name):
        return self.frame(name).rect["width"] / self["#flame"].rect["width"]

    def colour(self, name):
        return self.frame(name).value_of_css_property("background-color")

    def choose(self, value):
        self[f"input[value={value}] + span"].click()

    def press(self, *keys):
        ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    @property
    def detail(self):
        return self["#detail"].text


@pytest.fixture
def blank(browser, tmp_path):
    pointer = ActionChains(browser, duration=0)
    pointer.w3c_actions.pointer_action.move_to_location(1, 1)  # off the graph, which reacts to it
    pointer.perform()
    yield Page(browser, tmp_path)
    assert browser.get_log("browser") == [], "the page logged errors"


@pytest.fixture
def page(blank):
    return blank.open(shop())


def test_widths_follow_the_weights_and_nothing_is_fetched(page):
    assert page.detail == "all: 5.00 s, 100%, 500 samples"
    assert page.share("load") == pytest.approx(0.64, abs=0.005)
    assert page.share("serve") == pytest.approx(0.30, abs=0.005)
    assert page.texts("#functions tr:first-child td") == ["70.0%", "70.0%", "parse"]
    assert "99.0% complete" in page["#facts"].text and "7 CPU samples" in page["#facts"].text
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0


def test_each_view_has_its_graph(page):
    for view, total, frame in [
        ("alloc", "40.0 MiB", "malloc"),
        ("leaks", "12.0 MiB", "cache"),
        ("latency", "505 ms", "request"),
        ("stalls", "2.00 s", "sleeping"),
    ]:
        page.choose(view)
        assert page.detail.startswith(f"all: {total},") and frame in page.texts(".frame")


def test_click_zooms_and_reset_undoes_it(page):
    page.frame("serve").click()
    assert page.share("serve") == 1 and "load" not in page.texts(".frame")
    assert page.share("parse") == pytest.approx(1 / 3, abs=0.005)
    page["#reset-zoom"].click()
    assert page.share("serve") == pytest.approx(0.30, abs=0.005)


def test_search_marks_frames_and_counts_each_sample_once(page):
    for text, marked, summary in [
        ("SORT", ["sort"] * 3, "20.0% matched"),
        ("^(load|parse)$", ["load", "parse", "parse"], "74.0% matched"),
        ("operator[", [], "No match"),
    ]:
        page["#search"].clear()
        page["#search"].send_keys(text)
        assert (page.texts(".frame.match"), page["#matches"].text) == (marked, summary)


def test_callees_first_merges_a_function_across_callers(page):
    page.choose("callees")
    assert page.texts(".frame")[1] == "parse"
    assert page.share("parse") == pytest.approx(0.70, abs=0.005)


def test_thread_filter(page):
    Select(page["#thread"]).select_by_visible_text("worker-1 (101)")
    assert page.detail == "all: 1.55 s, 100%, 155 samples"
    Select(page["#thread"]).select_by_visible_text("helper (pid 200)")
    assert page.texts(".frame") == ["all", "main", "compress"]


def test_dragging_on_the_timeline_selects_a_range(page):
    assert [text[:3] for text in page.texts("#lane-names div")] == ["CPU", "Sta", "Sco", "All"]
    width = page["#track"].rect["width"]
    drag = ActionChains(page.browser, duration=0).move_to_element(page["#track"])
    drag.move_by_offset(width * 0.002, 0).click_and_hold().move_by_offset(width * 0.095, 0)
    drag.release().perform()
    assert page["#range"].text == "From 5 s to 6 s"
    assert page.texts(".frame") == ["all", "run", "serve", "sort", "sort", "sort"]
    page.choose("stalls")
    assert page.detail == "all: 1.00 s, 100%"
    page["#clear-range"].click()
    assert page.detail == "all: 2.00 s, 100%, 1 stall"


def test_everything_works_by_keyboard(page):
    page.press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.RIGHT, Keys.RIGHT)
    assert page["#range"].text == "From 0.25 s to 0.5 s"
    page["#timeline"].send_keys(Keys.SHIFT, Keys.RIGHT)
    assert page.detail == "all: 500 ms, 100%, 50 samples"
    page.press(Keys.ESCAPE, "/", "compress", Keys.ENTER)
    assert page.detail.startswith("compress (app, program): 250 ms")
    page.press(Keys.UP, Keys.RIGHT, Keys.DOWN, Keys.ENTER)
    assert page.share("serve") == 1
    page.press(Keys.ESCAPE)
    assert page.share("serve") < 1
    page.press("3")
    assert page.detail.startswith("all: 12.0 MiB")


def test_program_library_and_kernel_differ_in_both_themes(page):
    colours = set()
    for _ in "light", "dark":
        colours |= {page.colour(name) for name in ("load", "read", "vfs_read")}
        page["#theme"].click()
    assert len(colours) == 6


def test_theme_follows_the_system(blank):
    def prefer(scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        blank.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    for scheme in "dark", "light":
        prefer(scheme)
        assert blank.open(shop())["html"].value_of_css_property("color-scheme") == scheme


def test_names_stay_text(blank):
    script = Script()
    script.event("jfrprof.RecordingInfo", 0, host=HOSTILE, target=HOSTILE)
    script.samples(1, 0, ("main", HOSTILE), (1, HOSTILE, 1, HOSTILE))
    script.on_thread("jfrprof.Latency", 0, "main", name=HOSTILE, duration=SECOND)
    page = blank.open(script)
    assert page.texts(".frame") == ["all", "main", HOSTILE]
    page["#functions button"].click()
    assert page.texts(".frame.match") == [HOSTILE]
    page.choose("latency")
    assert page.texts(".frame") == ["all", HOSTILE, "main"]
    assert f"{HOSTILE} (1)" in page.texts("option") and HOSTILE in page["#facts"].text
    assert page.texts("img") == [] and "owned" not in page.browser.title


def test_empty_view_says_what_would_fill_it(blank):
    page = blank.open(Script("jfrprof.Stall#enabled=false"), "--view", "stalls")
    assert page["#empty"].text == "No stalls. Record with --stalls 20ms."


def test_diff_colours_by_change_and_can_show_what_vanished(blank):
    before, after = Script(), Script(epoch=EPOCH + 60)
    for script, stacks in (before, {"up": 10, "down": 40, "gone": 10}), (
        after,
        {"up": 40, "down": 10},
    ):
        for name, count in stacks.items():
            script.samples(count, 0, f"main;{name}")
    page = blank.open(after, "--diff", before.write(blank.directory / "before.jfr"))
    assert page.texts(".frame.grew") == ["up"] and "down" in page.texts(".frame.shrank")
    page.frame("up").click()
    assert page.detail == "up (program): 100 ms → 400 ms, +300 ms"
    page["#reset-zoom"].click()
    page.choose("before")
    assert page.share("gone") == pytest.approx(1 / 6, abs=0.005)


def test_diff_draws_no_view_that_only_one_side_recorded(blank):
    before = Script("jfrprof.Stall#enabled=false").write(blank.directory / "before.jfr")
    page = blank.open(shop(), "--diff", before, "--view", "stalls")
    assert "the earlier recording" in page["#empty"].text and not page.texts("#functions tr")

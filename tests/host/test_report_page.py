"""The HTML report, driven in headless Chromium as a reader would drive it."""

import json
import random
import re

import pytest
from browser import Page, start_browser
from framework import jfrprof
from scripted import EPOCH, MAIN, MIB, MS, SECOND, WORKER, Script, report, rows, shop
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

HOSTILE = "</script><img src=x onerror=\"document.title='owned'\"><!--"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("chromium")) as driver:
        yield driver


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
    assert page.detail == "5.00 s, 100%, 500 samples: all"
    assert page.share("load") == pytest.approx(0.64, abs=0.005)
    assert page.share("serve") == pytest.approx(0.30, abs=0.005)
    assert page.table()[0] == ["3.50 s", "70.0%", "3.50 s", "70.0%", "parse"]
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
        assert page.detail.startswith(total) and frame in page.texts(".frame")


def test_click_zooms_and_reset_undoes_it(page):
    page.frame("serve").click()
    assert page.share("serve") == 1 and "load" not in page.texts(".frame")
    assert page.share("parse") == pytest.approx(1 / 3, abs=0.005)
    page["#reset-zoom"].click()
    assert page.share("serve") == pytest.approx(0.30, abs=0.005)


def test_search_marks_frames_and_counts_each_sample_once(page):
    for text, marked, summary in [
        ("SORT", ["sort"] * 3, "20.0% matched"),
        ("^(load|parse)$", [], "No match"),
        ("operator[", [], "No match"),
    ]:
        page["#search"].clear()
        page["#search"].send_keys(text)
        assert (page.texts(".frame.match"), page["#matches"].text) == (marked, summary)
    page["#pattern"].click()
    assert page["#matches"].text == "Not a regular expression"
    page.go(q="^(load|parse)$", pattern="true")
    assert page["#matches"].text == "74.0% matched"


def test_callees_first_merges_a_function_across_callers(page):
    page.choose("callees")
    assert page.texts(".frame")[1] == "parse"
    assert page.share("parse") == pytest.approx(0.70, abs=0.005)


def test_thread_filter(page):
    Select(page["#thread"]).select_by_visible_text("worker-1 (101)")
    assert page.detail == "1.55 s, 100%, 155 samples: all"
    Select(page["#thread"]).select_by_visible_text("helper (pid 200)")
    assert page.texts(".frame") == ["all", "main", "compress"]


def test_dragging_on_the_timeline_selects_a_range(page):
    assert [text[:3] for text in page.texts("#lane-names div")[:4]] == ["CPU", "Sta", "Sco", "All"]
    width = page["#track"].rect["width"]
    drag = ActionChains(page.browser, duration=0).move_to_element(page["#track"])
    drag.move_by_offset(width * 0.002, 0).click_and_hold().move_by_offset(width * 0.095, 0)
    drag.release().perform()
    assert re.fullmatch(r"From 5 s \(..:..:25.000\) to 6 s \(..:..:26.000\)", page["#range"].text)
    assert page.texts(".frame") == ["all", "run", "serve", "sort", "sort", "sort"]
    page.choose("stalls")
    assert page.detail == "1.00 s, 100%, 1 stall: all"
    page["#clear-range"].click()
    assert page.detail == "2.00 s, 100%, 1 stall: all"


def test_everything_works_by_keyboard(page):
    page["#timeline"].send_keys(Keys.RIGHT, Keys.RIGHT)
    assert re.match(r"From 0.25 s .* to 0.5 s", page["#range"].text)
    page["#timeline"].send_keys(Keys.SHIFT, Keys.RIGHT)
    assert page.detail == "500 ms, 100%, 50 samples: all"
    page.press(Keys.ESCAPE, "/", "compress", Keys.ENTER)
    assert page.detail == "250 ms, 5.0%, 25 samples: compress (app, program)"
    page.press(Keys.UP, Keys.RIGHT, Keys.DOWN, Keys.ENTER)
    assert page.share("serve") == 1
    page.press(Keys.ESCAPE)
    assert page.share("serve") < 1
    page.press("3")
    assert page.detail.startswith("12.0 MiB")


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
    page["#table td button"].click()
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
    assert page.detail == "100 ms → 400 ms, +300 ms: up (program)"
    page["#reset-zoom"].click()
    page.choose("before")
    assert page.share("gone") == pytest.approx(1 / 6, abs=0.005)


def test_diff_draws_no_view_that_only_one_side_recorded(blank):
    before = Script("jfrprof.Stall#enabled=false").write(blank.directory / "before.jfr")
    page = blank.open(shop(), "--diff", before, "--view", "stalls")
    assert "the earlier recording" in page["#empty"].text and not page.table()


def busy_server(seed):
    """Every kind of event, at random, with waits that cross many slots and some that stand for others."""
    chance, script = random.Random(seed), Script()
    threads = [(100 + i, f"pool-{i % 3}", 100 + i // 4 * 4, f"app{i // 4}") for i in range(7)]
    stacks = [f"main;f{i % 4};g{i % 3};h{i % 5}" for i in range(30)]
    for _ in range(1500):
        script.samples(
            1, chance.randrange(10 * SECOND), chance.choice(stacks), chance.choice(threads)
        )
    for thread in threads:
        time = -SECOND
        while (end := time + int(chance.expovariate(1 / (150 * MS))) + 20 * MS) < 10 * SECOND:
            stack, other = chance.choice(stacks), chance.choice(threads)
            kind, merged = chance.choice(["lock", "I/O", "sleep"]), chance.choice([0, 0, 7])
            script.on_thread(
                "jfrprof.Stall", time, stack, thread, duration=end - time, kind=kind, state="sleeping",
                runnableTime=chance.randrange(MS), waker=other, mergedCount=merged, mergedDuration=merged * 21 * MS,
                **({"holder": other, "lock": chance.choice([0x1000, 0x2000])} if kind == "lock" else {}),
            )  # fmt: skip
            if chance.random() < 0.3:
                script.on_thread(
                    "jfrprof.Latency",
                    time,
                    stack,
                    thread,
                    duration=end - time,
                    name=chance.choice("ab"),
                )
            script.on_thread(
                "jdk.ObjectAllocationSample",
                end,
                stack,
                thread,
                objectClass="malloc",
                weight=chance.randrange(MIB, 9 * MIB),
            )
            time = end + chance.randrange(100 * MS)
    script.leak_report(
        10 * SECOND,
        *(
            (stack, chance.randrange(MIB, 9 * MIB), chance.randrange(-SECOND, 10 * SECOND))
            for stack in stacks
        ),
    )
    return script


# For each view, a table of the page, and the cells of a row that the text has in that order.
COMPARED = {
    "cpu": [
        ("Functions", lambda c: " ".join(c) + " (app)"),
        ("Threads", lambda c: f"{c[0]} {c[1]} "),
    ],
    "alloc": [("Stacks", lambda c: " ".join(c[:4]))],
    "leaks": [("Stacks", lambda c: " ".join(c[:-1]))],
    "latency": [("Scopes", lambda c: " ".join([c[2], c[3], c[4], c[5], c[0], c[6]]))],
    "stalls": [
        ("Kinds", " ".join),
        ("Locks", lambda c: " ".join(c[:4]) + " " + c[4].partition(", held")[0]),
        ("Wakers", lambda c: " ".join(c)),
        ("Longest", lambda c: f"{c[0]} {c[1]} "),
    ],
    "wall": [("Kinds", " ".join)],
}


@pytest.mark.parametrize("view", COMPARED)
def test_the_figures_are_the_texts_for_random_ranges_and_filters(blank, view):
    page, chance = blank.open(busy_server(1)), random.Random(view)
    for _ in range(6):
        first, end = sorted(chance.sample(range(201), 2))
        state, options = {"view": view, "rows": 1000}, ["--view", view, "--top", "all"]
        for key, slot in ("from", first), ("to", end):
            if 0 < slot < 200 and chance.random() < 0.8:
                state[key] = slot * 50 * MS
                options += [f"--{key}", f"{slot * 50}ms"]
        state["threads"], *more = chance.choice(
            [
                [""],
                ["pid:104", "--pid=104"],
                ["name:pool-1", "--thread=pool-1"],
                ["tid:102", "--thread=102"],
            ]
        )
        if chance.random() < 0.5:
            state["idle"] = "true"
            more.append("--idle")
        text = rows(report(page.directory / "in.jfr", *options, *more))
        for title, as_text in COMPARED[view]:
            page.go(**state, table=title)
            table = page.table()
            assert table or not any(
                re.match(r"[\d.]+ \w+ [\d.]+% .*(\(app\)|malloc)", line) for line in text
            )
            for cells in table:
                assert any(as_text(cells) in line for line in text), (options, more, title, cells)


def test_a_zoom_gives_the_figures_of_focus_and_a_function_its_neighbours(blank):
    page = blank.open(busy_server(2))
    page.frame("f1").click()
    focused = json.loads(
        report(page.directory / "in.jfr", "--view=cpu", "--focus=^f1$", "--format=json")
    )
    assert page.table()[0][-1] == focused["views"]["cpu"]["functions"][0]["name"]
    text = rows(report(page.directory / "in.jfr", "--view=cpu", "--focus=^f1$", "--top=all"))
    assert all(" ".join(cells) + " (app)" in text for cells in page.table())
    assert page.texts("#function [aria-label=Callers] button") == ["main"]
    assert sorted(page.texts("#function [aria-label=Callees] button")) == ["g0", "g1", "g2"]


def test_the_view_outlasts_a_reload_and_back_from_another_page(page):
    page.choose("leaks")
    page.frame("serve").click()
    page["#search"].send_keys("cache")

    def seen():
        checked = page.evaluate("document.querySelector('[name=view]:checked').value")
        return checked, page.texts(".frame"), page.table(), page["#matches"].text

    before = seen()
    assert before[0] == "leaks" and before[2][0][0] == "4.00 MiB"
    page.browser.refresh()
    assert page.wait() and seen() == before
    page.browser.get("about:blank")
    page.browser.back()
    assert page.wait() and seen() == before
    for _ in range(3):
        page.browser.back()
    assert seen()[0] == "cpu" and page.detail.startswith("5.00 s")


def test_a_link_that_makes_no_sense_still_opens(page):
    page.go(
        view="x",
        table="constructor",
        rows="many",
        zoom="?",
        wait=9,
        card=9,
        side="before",
        by="?",
        to="-",
    )
    assert page.detail == "5.00 s, 100%, 500 samples: all"


def test_search_is_literal_and_reaches_a_thin_frame(blank):
    script = Script()
    for count, stack in (5000, "main;operator new"), (1, "main;rare;operator()"), (20, "libc!main"):
        script.samples(count, 0, stack, step=MS)
    page = blank.open(script)
    page.press("/", "old", Keys.TAB)
    page["#flame"].send_keys("/")
    page.press("operator()", Keys.ENTER)
    assert page["#matches"].text == "<0.1% matched" and page.detail.endswith(
        "operator() (app, program)"
    )
    page.press(Keys.ESCAPE)
    page["#table button[title='main (libc.so.6, library)']"].click()
    assert page["#matches"].text == "0.4% matched"
    page.press(Keys.ESCAPE)
    assert page["#matches"].text == "" and not page["#function"].is_displayed()


def test_every_thread_and_row_can_be_reached_and_a_long_name_hides_no_figure(blank):
    script = Script()
    for i in range(401):
        script.samples(
            1, 0, f"main;f{i}" + "<T>" * 300 * (i == 0), (1000 + i, f"t{i}", 1000, "app")
        )
    page = blank.open(script)
    assert len(page.table()) == 25
    while page.texts("[name=more]"):
        page.click(page["[name=more]"])
    assert len(page.table()) == 402
    for i in 400, 0:
        Select(page["#thread"]).select_by_value(f"tid:{1000 + i}")
        assert page.texts(".frame")[2].startswith(f"f{i}")
    page["#flame"].send_keys(Keys.DOWN, Keys.DOWN)
    assert page.detail.startswith("10.0 ms, 100%, 1 sample: f0<T>")


def test_escape_after_a_deep_zoom_shows_the_top_and_an_empty_view_keeps_the_focus(blank):
    script = Script()
    script.samples(1, 0, ";".join(f"f{i}" for i in range(200)))
    page = blank.open(script)
    page.click(page.frame("f199"))
    page.press(Keys.ESCAPE)
    assert 0 <= page.evaluate("document.querySelector('.frame').getBoundingClientRect().top") < 800
    page.press("3")
    assert page["#empty"].is_displayed() and page.evaluate("document.activeElement.id") == "flame"


def test_the_page_opens_on_a_crash_and_on_the_findings_of_explain(blank):
    script = Script()
    script.samples(60, 2 * SECOND, "run;rebuild_index", WORKER)
    script.on_thread(
        "jfrprof.Stall",
        2 * SECOND,
        "main;take",
        duration=600 * MS,
        kind="lock",
        holder=WORKER,
        waker=WORKER,
    )
    script.on_thread("jfrprof.Wakeup", 2600 * MS, "run;release", WORKER)
    script.on_thread("jfrprof.FatalSignal", 9 * SECOND, "main;culprit", signal=11, name="SIGSEGV")
    page = blank.open(script)
    assert (
        "SIGSEGV in thread main" in page["#cards .grave"].text
        and "culprit" in page["#cards pre"].text
    )
    assert len(page.texts("#marks .grave")) == 1
    page["[name='moment 1']"].click()
    page.go(
        **dict(pair.split("=") for pair in page.browser.current_url.partition("#")[2].split("&"))
    )
    explained = jfrprof("explain", page.directory / "in.jfr").stdout.partition("\n")[2]
    assert page.texts("#cards pre") == [explained] and "rebuild_index" in explained
    assert page["#range"].text.startswith("From 2 s") and page.detail.startswith("600 ms")

    page.go()
    lane = page.evaluate(
        "[...document.querySelectorAll('#lanes .thread')][arguments[0]]",
        page.texts("#lane-names .thread").index(f"main ({MAIN[0]})"),
    )
    ActionChains(page.browser, duration=0).move_to_element(lane).move_by_offset(
        -0.27 * lane.rect["width"], 0
    ).click().perform()
    cause, stack, wakers = page.texts("#wait pre")
    assert "held by worker-1 (101)" in page["#wait h2"].text and cause == explained
    assert stack.startswith("take") and wakers.startswith("release")


def test_a_view_that_was_off_is_not_shown_as_empty(blank):
    script = Script("jfrprof.Stall#enabled=false")
    script.samples(5, 0, "main")
    page = blank.open(script)
    assert page.texts("input[value=stalls] + span small") == ["not recorded"]
    assert page.texts("input[value=latency] + span small") == ["none"]


@pytest.mark.parametrize("order", ["callers", "callees"])
def test_a_frame_is_marked_where_it_was_inlined_in_all_its_stacks(blank, order):
    script = Script()
    script.samples(10, 0, "main;load;inlined!parse;scan")
    script.samples(10, 0, "...;inlined!step;run")
    script.samples(10, 0, "main;mixed")
    script.samples(10, 0, "main;inlined!mixed")
    page = blank.open(script)
    for by in "function", "thread":
        page.go(order=order, by=by)
        assert sorted(page.texts(".frame.inlined")) == ["parse", "step"]
    assert "gradient" in page.frame("parse").value_of_css_property("background-image")
    assert "inlined" in page.texts("#legend li")
    page.frame("parse").click()
    assert page.detail.endswith("parse (app, program), inlined")


def test_a_finding_adds_up_what_its_cause_did_and_lists_the_longest_first(blank):
    script = Script()
    script.on_thread(
        "jfrprof.Stall",
        SECOND,
        "main;take",
        duration=SECOND,
        kind="lock",
        holder=WORKER,
        waker=WORKER,
    )
    script.samples(40, SECOND + 5 * MS, "run;sort", WORKER)
    # These two differ only in frames that a line has no room for.
    for start, outer in (1405, "load"), (1705, "save"):
        script.samples(30, start * MS, f"run;{outer};{'a_long_name;' * 12}hash", WORKER)
    text = blank.open(script).evaluate("document.body.textContent")
    assert "for 100% of it worker-1 (101) was busy" in text
    assert re.findall(r"(\d+) ms .* was busy in (\w+)", text) == [("600", "hash"), ("400", "sort")]

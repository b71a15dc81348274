"""Ties the framework into pytest: C unit tests, background guests and the count of results."""

import pytest

from framework import BUILD, guests
from framework.unit import UnitFile


def pytest_addoption(parser):
    parser.addoption(
        "--guest",
        action="append",
        choices=[*guests.GUESTS, "none"],
        help="run only the tests of this guest (none: of the host); may be repeated",
    )
    parser.addoption(
        "--reuse",
        action="store_true",
        help="check the last results of unchanged scenarios instead of running them",
    )


def pytest_collect_file(file_path, parent):
    if file_path.match("unit/*/test_*.c"):
        return UnitFile.from_parent(parent, path=file_path)
    return None


def jobs_of(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return {name: job for name, job in parameters.items() if isinstance(job, guests.Job)}


def guest_of(item):
    return next((job.guest for job in jobs_of(item).values()), "none")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Host tests come first, then each guest's checks, so that they overlap with the next guest."""
    order = ["none", *guests.GUESTS]
    chosen = config.getoption("--guest") or order
    config.hook.pytest_deselected(items=[item for item in items if guest_of(item) not in chosen])
    items[:] = [item for guest in order for item in items if guest_of(item) == guest in chosen]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtestloop(session):
    jobs = {}
    if not session.testsfailed and not session.config.option.collectonly:
        for item in session.items:
            for name, job in jobs_of(item).items():
                jobs.setdefault(job, f"{item.path.stem.removeprefix('test_')}.{name}")
    with guests.Schedule(jobs, session.config.getoption("--reuse")):
        yield


def pytest_unconfigure(config):
    """The last line of a run, which .ci/run repeats."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or not reporter.stats or config.option.collectonly:
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)

    line = f"{count('passed')} passed, {count('failed', 'error')} failed"
    if skipped := count("skipped", "xfailed"):
        line += f", {skipped} skipped"
    BUILD.mkdir(exist_ok=True)
    (BUILD / "test-count").write_text(line + "\n")
    print(line)

"""Headless Chromium on a page of `jfrprof report`."""

import itertools
import os
import shutil
from urllib.parse import urlencode

from scripted import report
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1400,1000"""
SERIALS = itertools.count()


def start_browser(directory):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS.split() + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.add_argument(f"--user-data-dir={directory}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Page:
    def __init__(self, browser, directory):
        self.browser, self.directory = browser, directory

    def open(self, script, *options):
        report(script.write(self.directory / "in.jfr"), "-o", self.directory / "out.html", *options)
        return self.load((self.directory / "out.html").as_uri())

    def load(self, address):
        self.browser.get("about:blank")
        self.browser.get(address)
        return self.wait()

    def wait(self):
        WebDriverWait(self.browser, 60, 0.02).until(
            lambda _: self.evaluate("!document.body.className")
        )
        return self

    def go(self, **state):
        """As if a link to this state had been followed."""
        self.browser.execute_async_script(
            "addEventListener('hashchange', () => setTimeout(arguments[1]), {once: true});"
            "location.hash = arguments[0];",
            urlencode({**state, "serial": next(SERIALS)}),
        )

    def table(self, title=None):
        """The rows of one of the tables, each as a list of its cells."""
        if title:
            self[f"#table-choice [name='{title}']"].click()
        return self.evaluate(
            "[...document.querySelectorAll('#table tbody tr')].map(r => [...r.cells].map(c => c.textContent))"
        )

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

    def click(self, element):
        """The driver scrolls no further than the window's edge, where the footer is."""
        self.evaluate("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def press(self, *keys):
        ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    @property
    def detail(self):
        return self["#detail"].text

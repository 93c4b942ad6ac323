"""A real Chromium, and reviews for it to open."""

import os
import subprocess

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.mail_fixtures import *  # noqa: F403

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1200,800"
)


class Page:
    def __init__(self, driver, until):
        self.driver, self._until = driver, until

    def open(self, address):
        self.driver.get(address)
        self._settle()

    def reload(self):
        self.driver.refresh()
        self._settle()

    def press(self, *keys):
        for key in keys:
            webdriver.ActionChains(self.driver).send_keys(key).perform()
            self._settle()

    def click(self, selector):
        self.driver.find_element(By.CSS_SELECTOR, selector).click()
        self._settle()

    def texts(self, selector):
        found = self.driver.find_elements(By.CSS_SELECTOR, selector)
        return [element.text for element in found if element.is_displayed()]

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def _settle(self):
        waiting = "return !!document.querySelector('[aria-busy], [data-poll]')"
        self._until(lambda: not self.driver.execute_script(waiting), 120)


@pytest.fixture(scope="session")
def chromium(program):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in FLAGS.split():
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def page(chromium, until):
    yield Page(chromium, until)
    chromium.get("about:blank")
    faults = [entry for entry in chromium.get_log("browser") if entry["source"] != "network"]
    assert not faults, "a script failed, or the page broke its own security policy"


@pytest.fixture
def review(start):
    """Start ``textdwv review``, after stopping the one before, and return its address."""
    running = []

    def stop():
        while running:
            running[0].terminate()
            assert running.pop().wait(60) == 0

    def run(*arguments):
        stop()
        running.append(start("review", *arguments, stdout=subprocess.PIPE))
        address = running[0].stdout.readline().strip()
        assert address, running[0].stderr.read()
        return address

    run.stop = stop
    return run

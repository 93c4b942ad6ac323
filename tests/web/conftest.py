"""A real Chromium, and reviews for it to open."""

import os
import signal
import warnings
from itertools import count

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.mail_fixtures import *  # noqa: F403
from tests.mail_fixtures import _become_command
from tests.sort.conftest import cli  # noqa: F401
from tests.sort.test_folders import synced  # noqa: F401
from tests.web.topics import texts
from textdwv import Classifier

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1200,800"
)
WITHOUT_PAUSES = """
    const later = setTimeout;
    window.setTimeout = (work, ms, ...rest) => later(work, ms === UNREAD_MS ? 0 : ms, ...rest);
"""


class Page:
    def __init__(self, driver, until):
        self.driver, self._until = driver, until

    def open(self, address, is_timed=False):
        """Unless the test is about timing, a new page takes a decision at once."""
        self.driver.get(address)
        if not is_timed:
            self.script(WITHOUT_PAUSES)
        self.settle()

    def reload(self):
        self.driver.refresh()
        self.settle()

    def press(self, *keys):
        for key in keys:
            webdriver.ActionChains(self.driver).send_keys(key).perform()
            self.settle()

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def script(self, body, *arguments):
        return self.driver.execute_script(body, *arguments)

    def texts(self, selector):
        shown = "[...document.querySelectorAll(arguments[0])].filter(x => x.checkVisibility())"
        return self.script(f"return {shown}.map(x => x.innerText.trim())", selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def settle(self):
        """Wait for the page, and for a digit that may yet become a key."""
        busy = "document.querySelector('[aria-busy], [data-poll]')"
        self._until(lambda: not self.script(f"return !!{busy} || typeof digit === 'number'"), 120)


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
def review(tmp_path, until):
    """Start ``textdwv review`` in a fork, after stopping the one before, and return its address."""
    import textdwv.web.review  # noqa: F401  # So that each fork has it.

    running, numbers = [], count()

    def stop():
        while running:
            os.kill(pid := running.pop(), signal.SIGTERM)
            assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) in (0, -signal.SIGKILL)

    def run(*arguments, patch=""):
        stop()
        paths = [tmp_path / f"stream{next(numbers)}" for _ in range(3)]
        for path in paths:
            path.touch()
        with warnings.catch_warnings(action="ignore"):  # The fork needs none of our threads.
            pid = os.fork()
        if not pid:
            _become_command(["review", *arguments], [path.open("r+") for path in paths], patch)
        running.append(pid)
        has_ended = os.WEXITED | os.WNOHANG | os.WNOWAIT
        until(lambda: "\n" in paths[1].read_text() or os.waitid(os.P_PID, pid, has_ended), 120)
        address = paths[1].read_text().strip()
        assert address, paths[2].read_text()
        return address

    run.stop = stop
    yield run
    stop()


@pytest.fixture
def topics(tmp_path):
    examples = texts("fruit", 30) + texts("tools", 30)
    Classifier.train(examples, ["fruit"] * 30 + ["tools"] * 30).save(tmp_path / "topics.dwv")
    return Classifier.load(tmp_path / "topics.dwv", auto_refit=False)

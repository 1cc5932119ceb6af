"""The real server and a real Chromium, for the tests and the benchmark."""

import atexit
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from unittest.mock import patch

import pytest
from playwright.sync_api import sync_playwright

from monitor.cli.main import main

MONITOR = [sys.executable, "-c", "from monitor.cli.main import main; main()"]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]
# Tests take the least work that still draws the page. The benchmark times a reader's browser.
if "PYTEST_VERSION" in os.environ:
    CHROMIUM = shutil.which("chromium-headless-shell") or CHROMIUM
    FLAGS += ["--js-flags=--no-maglev --no-turbofan", "--disable-gpu"]
PATIENCE_MS = 60_000
_UNTIL_EXIT = ExitStack()
atexit.register(_UNTIL_EXIT.close)

DRAWING = 'Number(document.querySelector(".ribbon")?.dataset.drawing)'
IS_DRAWN = (
    f"last => {DRAWING} > last"
    + """
  && document.querySelector("[data-test-script-state=notRunning]")
  && !document.querySelector("[data-testid=stSkeleton], [data-stale=true]")
  && [...document.querySelectorAll("[data-testid=stVegaLiteChart]")]
    .every(chart => !chart.checkVisibility() || chart.querySelector("svg.marks .role-mark"))
"""
)


def environment(home, **settings):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("MONITOR_")}
    chosen = {"home": home, "settle_seconds": 0, **settings}
    return kept | {f"MONITOR_{name.upper()}": str(value) for name, value in chosen.items()}


def run_monitor(home, *arguments):
    """Run a command in this process, for a fixture that outlives one test's `monitor`."""
    variables, command = environment(home, workers=1), ["monitor", *map(str, arguments)]
    with (
        patch.dict(os.environ, variables, clear=True),
        patch.object(sys, "argv", command),
        pytest.raises(SystemExit, match=r"^0$"),
    ):
        main()


@contextmanager
def served(home, port=0, **settings):
    """The address of `monitor ui`, whose log is `ui.log` in the home folder."""
    command = [*MONITOR, "ui", "--port", str(port)]
    env = environment(home, **settings)
    options = {"env": env, "stderr": subprocess.PIPE, "text": True, "process_group": 0}
    with subprocess.Popen(command, **options) as server:
        announcement = server.stderr.readline()
        with (home / "ui.log").open("w") as log:
            copying = Thread(
                target=lambda: [print(line, file=log, flush=True) for line in server.stderr],
                daemon=True,
            )
            copying.start()
            try:
                assert "The page is at" in announcement, announcement
                yield re.search(r"http\S+", announcement)[0]
            finally:
                os.killpg(server.pid, signal.SIGTERM)  # with its chart process, which idles on
                copying.join()


@cache
def browser():
    """One for the whole process."""
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    playwright = _UNTIL_EXIT.enter_context(sync_playwright())
    return playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@contextmanager
def reading(home, width=1440):
    """A `Reader` of any home's page, for whom nothing may go wrong.

    A server takes seconds to start and a tab seconds to compile the page's scripts, so all tests
    share one of each. The server's home is a link, which is pointed at the home in question.
    Settings come from its `monitor.toml`, read when it is first shown.
    """
    reader, (_, link, first_home) = _shared_reader(), shared_server()
    log = first_home / "ui.log"
    link.unlink()
    link.symlink_to(home)
    logged = len(log.read_text())
    reader.faults.clear()
    reader.requests.clear()
    reader.tab.set_viewport_size({"width": width, "height": 900})
    try:
        yield reader
    finally:
        reader.tab.goto("about:blank")
    assert reader.faults == [], log.read_text()[logged:]
    assert "Traceback" not in log.read_text()[logged:]


@cache
def shared_server():
    """Its address, the link that is its home, and the empty home in which it started."""
    folder = Path(_UNTIL_EXIT.enter_context(TemporaryDirectory()))
    (folder / "first").mkdir()
    (folder / "home").symlink_to(folder / "first")
    # A machine's own Streamlit settings must not make the page any less discreet.
    with patch.dict(os.environ, STREAMLIT_CLIENT_SHOW_ERROR_DETAILS="full"):
        address = _UNTIL_EXIT.enter_context(served(folder / "home"))
    return address, folder / "home", folder / "first"


@cache
def _shared_reader():
    return Reader(browser(), shared_server()[0])


class Reader:
    """Someone at the page, who keeps a list of all that goes wrong."""

    def __init__(self, browser, address, **context):
        self.address, self.faults, self.requests = address, [], []
        self.tab = browser.new_page(**{"viewport": {"width": 1440, "height": 900}} | context)
        self.tab.set_default_timeout(PATIENCE_MS)
        self.tab.on("pageerror", lambda error: self.faults.append(f"{self.tab.url}: {error}"))
        self.tab.on("console", self._hear)
        self.tab.on("request", lambda request: self.requests.append(request.url))

    @property
    def text(self):
        return self.tab.get_by_test_id("stMain").inner_text()

    def open(self, path=""):
        self.tab.goto(f"{self.address}/{path}")
        self._wait(0)
        return self

    def act(self, action):
        """Do something that reruns the view, and wait until all of it is drawn."""
        last = self.tab.evaluate(DRAWING)
        action()
        self._wait(last)

    def go_to(self, view):
        self.act(self._menu().filter(has_text=view).click)

    def choose(self, label, option):
        self.tab.get_by_role("combobox", name=label).click()
        self.act(self.tab.get_by_role("option", name=option).click)

    def type(self, label, text):
        box = self.tab.get_by_role("textbox", name=label)
        box.fill(str(text))
        self.act(lambda: box.press("Enter"))

    def button(self, name):
        return self.tab.get_by_role("button", name=name)

    def confirm(self, name):
        """Press a button that asks first, and say yes. Returns the question."""
        self.act(self.button(name).click)
        question = self.tab.get_by_role("dialog").inner_text()
        self.act(self.button("Yes, ").click)
        return question

    def download(self, button):
        """The name and the bytes of the file behind a button."""
        with self.tab.expect_download() as download:
            button.click()
        return download.value.suggested_filename, download.value.path().read_bytes()

    def views(self):
        return [each.splitlines()[-1] for each in self._menu().all_inner_texts()]

    def tabs(self):
        return self.tab.locator("[role=tab]")

    def sections(self):
        """Opens each tab of the view in turn."""
        tabs = self.tabs()
        for index, name in enumerate(tabs.all_inner_texts() or [""]):
            if name and tabs.nth(index).get_attribute("aria-selected") != "true":
                self.act(tabs.nth(index).click)
            yield name

    def tour(self):
        """Opens each tab of each view in turn."""
        for view in self.views():
            self.go_to(view)
            yield from (f"{view}: {section}".removesuffix(": ") for section in self.sections())

    def _menu(self):
        return self.tab.get_by_test_id("stSidebarNavLink")

    def _wait(self, last):
        self.tab.wait_for_function(IS_DRAWN, arg=last, polling=20)
        if self.tab.get_by_test_id("stException").count():
            self.faults.append(f"{self.tab.url}: an exception")

    def _hear(self, message):
        # Opened at a view's address, Streamlit first looks for its server under that address.
        if message.type == "error" and "/_stcore/" not in message.location["url"]:
            self.faults.append(f"{self.tab.url}: {message.text}")

"""Headless Chromium, driven through ChromeDriver."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

from support import cli, http

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    def __init__(self, session):
        self.session = session

    def command(self, path, **body):
        response = http.call("POST", self.session + path, json=body)
        assert response.ok, response.text
        return response.json()["value"]

    def devtools(self, command, **params):
        return self.command("/goog/cdp/execute", cmd=command, params=params)

    def open(self, url):
        self.command("/url", url=url)

    def run(self, script, *args):
        return self.command("/execute/sync", script=script, args=args)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.run(script, selector)

    def shows(self, words, selector="body"):
        """Waits until it does."""
        cli.eventually(lambda: any(words in text for text in self.texts(selector)))

    def element(self, using, value):
        (found,) = self.command("/element", using=using, value=value).values()
        return f"/element/{found}"

    def click(self, link_text):
        self.shows(link_text, "a")
        self.command(self.element("link text", link_text) + "/click")

    def type(self, selector, text):
        field = self.element("css selector", selector)
        self.command(field + "/clear")
        self.command(field + "/value", text=text)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.devtools("Emulation.setDeviceMetricsOverride", **metrics)

    def complaints(self):
        """What the page has logged since the last call: errors, and what its policy has blocked."""
        return [entry["message"] for entry in self.command("/se/log", type="browser")]


@contextmanager
def chromium(directory):
    program = shutil.which("chromium")
    assert program and shutil.which("chromedriver"), "install chromium and chromium-driver"
    flags = [*FLAGS, f"--user-data-dir={directory / 'profile'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    log = directory / "driver.log"
    with log.open("w") as out, subprocess.Popen(["chromedriver", "--port=0"], stdout=out) as driver:
        try:
            port = cli.eventually(lambda: re.search(r"successfully on port (\d+)", log.read_text()))
            wanted = {
                "goog:chromeOptions": {"binary": program, "args": flags},
                "goog:loggingPrefs": {"browser": "ALL"},
            }
            sessions = Browser(f"http://127.0.0.1:{port[1]}/session")
            made = sessions.command("", capabilities={"alwaysMatch": wanted})
            browser = Browser(f"{sessions.session}/{made['sessionId']}")
            try:
                browser.resize(1200, 800)
                yield browser
            finally:
                http.call("DELETE", browser.session)
        finally:
            driver.terminate()

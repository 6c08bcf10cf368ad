"""Headless Chromium. Starting it is costly, so a whole test run shares one."""

import atexit
import functools
import itertools
import os
import shutil
from pathlib import Path

import pytest
from support import PATIENCE, need

WINDOW = (1400, 900)
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Browser:
    """`driver` is Selenium's, for whatever is not here."""

    def __init__(self):
        need("chromium", "chromedriver")
        webdriver = pytest.importorskip("selenium.webdriver")
        from selenium.webdriver.chrome.service import Service

        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        self.driver = webdriver.Chrome(
            service=Service(shutil.which("chromedriver")), options=options
        )
        self.driver.set_script_timeout(PATIENCE)
        self.visits = itertools.count()
        self.resize(*WINDOW)

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def prefer(self, scheme):
        """The system's choice of "light" or "dark"."""
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def open(self, path, fragment=""):
        """Load a local file afresh. The fragment includes its "#"."""
        self.errors()
        self.driver.get(f"{Path(path).resolve().as_uri()}?{next(self.visits)}{fragment}")

    def wait_for(self, condition):
        """Until the expression is true in the page."""
        self.run(f"while (!({condition})) await new Promise(done => setTimeout(done, 5))")

    def run(self, script, *arguments):
        """The body of an async function."""
        return self.driver.execute_script(f"return (async () => {{ {script}\n}})()", *arguments)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.run(script, selector)

    def mouse(self, action, x, y, clicks=1):
        """Action is "Moved", "Pressed" or "Released", at a point of the window."""
        event = {"type": f"mouse{action}", "x": x, "y": y, "clickCount": clicks}
        button = {} if action == "Moved" else {"button": "left"}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event | button)

    def click_at(self, x, y, clicks=1):
        for action in ("Moved", "Pressed", "Released"):
            self.mouse(action, x, y, clicks)

    def click(self, selector):
        self.click_at(*self.point_in(selector, 0.5, 0.5))

    def point_in(self, selector, across, down):
        """The point of the window that lies at these fractions of the element."""
        script = "return document.querySelector(arguments[0]).getBoundingClientRect()"
        box = self.run(script, selector)
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def press(self, *keys):
        from selenium.webdriver import ActionChains

        ActionChains(self.driver).send_keys(*keys).perform()

    def errors(self):
        """What the console has complained of since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def screenshot(self, path):
        self.driver.save_screenshot(str(path))


@functools.cache
def shared_browser():
    """Skips the calling test where there is no Chromium."""
    browser = Browser()
    atexit.register(browser.driver.quit)
    return browser

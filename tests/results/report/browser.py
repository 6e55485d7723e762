"""A report in headless Chromium, used as a reader would use it."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

PROGRAMS = shutil.which("chromium"), shutil.which("chromedriver")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
]
PATIENCE_S = 120


class Browser:
    def __init__(self, downloads):
        options = webdriver.ChromeOptions()
        options.binary_location = PROGRAMS[0]
        # Chromium does not start as root with its sandbox.
        as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        for flag in FLAGS + as_root:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(PROGRAMS[1]))
        self.downloads = downloads
        saving = {"behavior": "allow", "downloadPath": str(downloads)}
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior", saving)

    def open(self, page, state="", width=1100, scheme="light"):
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        taste = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": taste})
        self.driver.get("about:blank")
        self.driver.get(page.as_uri() + state)
        self.settle()

    def wait_for(self, condition):
        return WebDriverWait(self.driver, PATIENCE_S, 0.05).until(lambda _: condition())

    def settle(self):
        """Until the page shows what its URL says. Its policy makes any request an error."""

        def is_shown():
            assert self.driver.get_log("browser") == []
            return self.value("document.body.dataset.shown === location.hash")

        self.wait_for(is_shown)

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def find(self, selector):
        found = self.driver.find_element(By.CSS_SELECTOR, selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def texts(self, selector):
        """Of the elements that can be seen."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((e) => e.checkVisibility()).map((e) => e.innerText ?? e.textContent)"""
        return self.driver.execute_script(script, selector)

    def table(self, selector="#table"):
        return [[cell.strip() for cell in row.split("\t")] for row in self.texts(f"{selector} tr")]

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def choose(self, menu, text):
        Select(self.find(f"#{menu}")).select_by_visible_text(text)
        self.settle()

    def chosen(self, menu):
        return Select(self.find(f"#{menu}")).first_selected_option.text

    def back(self):
        before = self.driver.current_url
        self.driver.back()
        self.wait_for(lambda: self.driver.current_url != before)
        self.settle()

    def mouse(self, selector, right=0, down=0):
        """A chain of actions that starts there."""
        chain = ActionChains(self.driver, duration=0)
        return chain.move_to_element_with_offset(self.find(selector), right, down)

    def hover(self, chart, selector, right=0):
        """The lines of the label that appears."""
        self.mouse(f"#{chart} {selector}", right + 1).move_by_offset(-1, 0).perform()
        return self.wait_for(lambda: self.texts(f"#{chart} .hovertext tspan"))

    def download(self, selector):
        for file in self.downloads.iterdir():
            file.unlink()
        self.find(selector).click()
        endings = (".csv", ".svg", ".tex", ".yaml")
        [file] = self.wait_for(
            lambda: [
                f for f in self.downloads.iterdir() if f.suffix in endings and f.stat().st_size
            ]
        )
        return file.read_text(encoding="utf-8")

"""Debian's Chromium, and a tab that notes every error and can be audited by axe-core."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from trueup.sandbox.local.layout import cache_dir
from trueup.sandbox.local.process import locked

PATIENCE = 120_000
"""In milliseconds. It is only ever used up by a failure, so a loaded machine can have plenty."""
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}


def program():
    """Installed if need be. Skips if it cannot be."""
    with locked(cache_dir() / "chromium.lock"):
        if not shutil.which("chromium") and os.getuid() == 0 and shutil.which("apt-get"):
            apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=600"]
            env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
            # An update fails while another holds its lock, and that one's lists will do.
            subprocess.run([*apt, "update"], env=env, check=False)
            install = [*apt, "install", "-y", "--no-install-recommends", "chromium"]
            subprocess.run(install, env=env, check=True, stdout=subprocess.DEVNULL)
    return shutil.which("chromium") or pytest.skip("needs chromium, or root and apt to install it")


@contextmanager
def chromium():
    """Playwright runs an event loop in this thread meanwhile, which `asyncio.run` would refuse."""
    path = program()
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        arguments = ["--disable-gpu", "--no-proxy-server"]
        with playwright.chromium.launch(executable_path=path, args=arguments) as browser:
            yield browser


class Tab:
    def __init__(self, browser, url):
        self.url, self.errors, self._excused = url, [], []
        self.context = browser.new_context(viewport=DESKTOP, reduced_motion="reduce")
        self.context.set_default_timeout(PATIENCE)
        self.page = self.context.new_page()
        self.main = self.page.locator("#page")
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", self._note_message)
        self.page.on("request", self._note_request)

    def _note_message(self, message):
        if message.type == "error" and not any(each in message.text for each in self._excused):
            self.errors.append(f"{message.text} {message.location['url']}")

    def _note_request(self, request):
        if not request.url.startswith(self.url):
            self.errors.append(f"a request to another host: {request.url}")

    def excuse(self, status, for_good=False):
        """Chromium logs each refusal by the API, even one that the test asked for."""
        refusals = [error for error in self.errors if f"a status of {status}" in error]
        assert refusals, f"the API never answered {status}"
        self.errors = [error for error in self.errors if error not in refusals]
        if for_good:
            self._excused.append(f"a status of {status}")

    def excuse_outage(self):
        """Chromium logs each request that got no answer, too."""
        self.errors = [error for error in self.errors if "net::ERR_" not in error]

    @contextmanager
    def losing_answers(self):
        """Each change reaches the server, and its answer does not come back."""

        def lose(route):
            if route.request.method == "GET" or "preview" in route.request.url:
                return route.fallback()
            route.fetch()
            return route.abort()

        self.page.route("**/api/v1/**", lose)
        yield
        self.page.unroute("**/api/v1/**", lose)
        self.excuse_outage()

    def sign_in(self, token):
        self.page.get_by_label("Token").fill(token)
        self.page.keyboard.press("Enter")
        expect(self.page.locator("#connection")).to_have_text("live")

    def go(self, route):
        self.page.goto(f"{self.url}/#{route}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.main.get_by_role("link", name=name, exact=True)

    def field(self, label):
        return self.main.get_by_label(label)

    def section(self, title):
        heading = self.page.get_by_role("heading", name=title, exact=True)
        return self.main.locator("section").filter(has=heading)

    def shows(self, *texts):
        for text in texts:
            expect(self.main).to_contain_text(text)

    def is_in(self, phase):
        expect(self.main.locator(".heading .badge").first).to_have_text(phase)

    def send_form(self, verb):
        self.button("Review").click()
        self.button(verb).click()

    def ask(self, action):
        """Gives the dialog that the action opens."""
        self.main.get_by_role("button", name=action, exact=True).click()
        return self.page.get_by_role("dialog")

    def confirm(self, action):
        self.page.get_by_role("dialog").get_by_role("button", name=action).click()
        expect(self.page.get_by_role("dialog")).to_have_count(0)

    def audit(self):
        """Light on a desktop, then dark on a phone, where nothing may stick out at the side."""
        expect(self.page.locator(".loading")).to_have_count(0)
        for scheme, size in (("dark", PHONE), ("light", DESKTOP)):
            self.page.emulate_media(color_scheme=scheme)
            self.page.set_viewport_size(size)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= size["width"]
            # Its preloading would fetch style sheets that the page has already.
            results = Axe().run(
                self.page, options={"resultTypes": ["violations"], "preload": False}
            )
            found = results.response["violations"]
            serious = [each for each in found if each["impact"] in ("serious", "critical")]
            assert not serious, results.generate_report()

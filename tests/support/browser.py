"""The machine's own Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

import pytest

PHONE = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@contextmanager
def tab(browser, device, **more):
    """`faults` has what its scripts threw or its policy refused, and `asked` each URL."""
    with browser.new_context(**device, **more) as context:
        page = context.new_page()
        page.faults, page.asked = [], []
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("console", lambda m: "Policy" in m.text and page.faults.append(m.text))
        page.on("request", lambda request: page.asked.append(request.url))
        yield page
        assert page.faults == []

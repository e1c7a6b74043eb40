"""Pages in real Chromium, offline, at the size of a small laptop's screen."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.machine import need_program

SCREEN = {"width": 1366, "height": 768}
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
_QUIET += ["--no-first-run", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium():
    program = need_program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, scripts=True):
    """Fail if the page logs an error, opens a dialog or asks for anything outside itself."""
    context = browser.new_context(viewport=SCREEN, offline=True, java_script_enabled=scripts)
    page, complaints, inside = context.new_page(), [], ("data:", "blob:")
    page.set_default_timeout(60_000)
    page.on("console", lambda said: said.type == "error" and complaints.append(said.text))
    page.on("pageerror", complaints.append)
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))

    def check(asked):
        is_a_page = asked.is_navigation_request() and asked.url.startswith("file:")
        if not (is_a_page or asked.url.startswith(inside)):
            complaints.append(asked.url)

    page.on("request", check)
    try:
        page.goto(path.as_uri())
        yield page
    finally:
        context.close()
        assert complaints == []


def assert_on_the_first_screen(page, *selectors):
    assert page.evaluate("scrollY") == 0
    for selector in selectors:
        box = page.locator(f"header >> {selector}").first.bounding_box()
        assert box["y"] + box["height"] <= SCREEN["height"], selector
        assert 0 < box["x"] < box["x"] + box["width"] <= SCREEN["width"], selector

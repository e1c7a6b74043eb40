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
    page, complaints, inside = context.new_page(), [], (path.as_uri(), "data:", "blob:")
    page.on("console", lambda said: said.type == "error" and complaints.append(said.text))
    page.on("pageerror", complaints.append)
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda asked: asked.url.startswith(inside) or complaints.append(asked.url))
    try:
        page.goto(path.as_uri())
        yield page
    finally:
        context.close()
        assert complaints == []

"""The page's main jobs, in a real browser."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from fastgait import Gallery

from .test_web import ANA, BEN, serving, video_of

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "<img src=x onerror=alert(1)> & ana"


@contextmanager
def browser_page(**options):
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet).new_page(**options)


def click(within, name):
    within.get_by_role("button", name=name).first.click()


def add(page, name, content):
    with page.expect_file_chooser() as chooser:
        click(page, "Add a recording")
    chooser.value.set_files({"name": name, "mimeType": "video/mp4", "buffer": content})


def name_first_group(page, name):
    """By keyboard alone. The first Enter must do nothing, since consent is not yet confirmed."""
    page.get_by_role("button", name="Name group").first.press("Enter")
    page.keyboard.type(name)
    page.keyboard.press("Enter")
    expect(page.get_by_label("has agreed")).to_be_focused()
    page.keyboard.press("Space")
    page.keyboard.press("Enter")


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_a_new_user_names_corrects_and_forgets_on_a_phones_screen(tmp_path):
    gallery, faults, requested = Gallery(tmp_path / "g.h5"), [], []
    expect.set_options(timeout=120_000)  # the first pass may have to compile
    with browser_page(viewport={"width": 360, "height": 740}) as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requested.append(request.url))
        with serving(gallery.path) as server:
            page.goto(server.address)
            expect(page.get_by_text("No passes yet")).to_be_visible()
            add(page, "bad.mp4", b"nothing")
            expect(page.locator("#problems")).to_contain_text("bad.mp4: the video is damaged")
            add(page, "hall.mp4", video_of((ANA, 1), (BEN, 1), (ANA, 2)))
            expect(page.locator("#groups .card")).to_have_count(3)
            expect(page.locator("#groups img").first).to_have_js_property("naturalWidth", 2400)

            name_first_group(page, MARKUP)
            expect(page.locator("#groups h2")).to_have_text(["Unknown", MARKUP])
            name_first_group(page, MARKUP.upper())
            expect(page.get_by_role("dialog")).to_contain_text("differs only in letter case")
            click(page, "Enrol anyway")
            expect(page.locator("#groups h2")).to_have_text([MARKUP.upper(), MARKUP])
            assert gallery.people() == {MARKUP: 2, MARKUP.upper(): 1}

            add(page, "later.mp4", video_of((ANA, 3)))
            expect(page.get_by_role("region", name=MARKUP, exact=True)).to_contain_text("% sure")
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            click(page, f"Not {MARKUP}")
            click(page.get_by_role("region", name="Unknown"), "Dismiss")
            expect(page.locator("#groups .card")).to_have_count(3)

            page.get_by_role("link", name="People").click()
            click(page.get_by_role("region", name=MARKUP.upper(), exact=True), "Rename")
            page.keyboard.type("ben\n")
            expect(page.locator("#people h2")).to_have_text([MARKUP, "ben"])
            click(page.get_by_role("region", name=MARKUP), "Forget")
            click(page.get_by_role("dialog"), "Forget")
            expect(page.locator("#people h2")).to_have_text(["ben"])
            assert gallery.people() == {"ben": 1}
        expect(page.get_by_text("If it was started again")).to_be_visible()
    assert not faults and all(url.startswith(f"http://127.0.0.1:{server.port}/") for url in requested)

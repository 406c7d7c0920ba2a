"""The review page under slips of the hand, and in a folder that changes under it."""

import os
import re
import shutil
import time

import pytest
from playwright.sync_api import expect

from capnet.photos.descriptions import read_description
from tests.outputs.test_library import contents
from tests.server.support import CIRCLE, SQUARE, TRIANGLE, wait_until
from tests.server.test_page import (  # noqa: F401
    LAPTOP,
    PHONE,
    browser,
    captioned,
    card,
    press,
    saved,
    shown,
    visit,
)
from tests.server.test_undo import ODD_XMP
from tests.support import describe

# ruff: noqa: F811


def twice(page, target, device, across=0.5):
    """A real double-click, or two taps a tenth of a second apart."""
    page.wait_for_timeout(450)
    box = target.bounding_box()
    x, y = box["x"] + across * box["width"], box["y"] + box["height"] / 2
    if device is PHONE:
        # Each tap carries its time, as a screen's does, however late a busy machine delivers it.
        screen, began = page.context.new_cdp_session(page), time.time()
        for moment in (began, began + 0.1):
            for kind, points in (("touchStart", [{"x": x, "y": y}]), ("touchEnd", [])):
                touch = {"type": kind, "touchPoints": points, "timestamp": moment}
                screen.send("Input.dispatchTouchEvent", touch)
            page.wait_for_timeout(100)
    else:
        page.mouse.dblclick(x, y, delay=60)
    page.wait_for_timeout(500)


def teach_first(page, name):
    press(page, "ArrowRight", "x", "n", *name, "Enter")
    expect(page.locator("#toast")).to_contain_text("Taught")


def test_an_edit_is_refused_once_another_picture_has_the_name(serve, visit, photos):
    page = captioned(visit, serve(photos))
    page.route(re.compile("/review/(status|cards)"), lambda route: route.abort())  # it is slow
    (photos / "circle.png").unlink()
    os.rename(photos / "square.png", photos / "circle.png")
    os.rename(photos / "triangle.png", photos / "square.png")
    card(page, "square.png").get_by_role("button", name="Accept").click()
    expect(page.locator("#toast")).to_contain_text("no longer the picture that was shown")
    assert not list(photos.glob("*.xmp"))


@pytest.mark.parametrize("device", [LAPTOP, PHONE], ids=["mouse", "touch"])
def test_a_double_click_does_one_thing(serve, visit, photos, device):
    describe(photos / "circle.png", keywords=("aa", "bb", "cc"))
    for number in range(5):
        describe(shutil.copy(photos / "square.png", photos / f"s{number}.png"), text="mine")
    page, before = captioned(visit, serve(photos), **device), contents(photos)
    for name in ("s1.png", "s2.png", "s3.png", "s4.png"):
        for part in (".picture", ".text"):
            (target := card(page, name).locator(part)).scroll_into_view_if_needed()
            twice(page, target, device)
            expect(page.locator("#viewer-name")).to_have_text(name)
            press(page, "Escape")
    assert contents(photos) == before
    card(page, "circle.png").locator(".open").click()
    twice(page, page.get_by_label("Remove aa"), device)
    assert read_description(photos / "circle.png").keywords == ("bb", "cc")
    press(page, *["ArrowRight"] * 6)
    expect(page.locator("#viewer-name")).to_have_text("square.png")
    twice(page, page.locator("#viewer-accept"), device)
    saved(photos / "square.png", SQUARE)
    assert not (photos / "triangle.png.xmp").exists()


def test_enter_after_adding_a_keyword_leaves_it(serve, visit, photos):
    describe(photos / "circle.png", text="mine")
    page = captioned(visit, serve(photos))
    press(page, "ArrowRight", "Enter")
    page.get_by_label("Add circle").click()
    expect(page.get_by_label("Remove circle")).to_be_visible()
    press(page, "Enter")
    page.wait_for_timeout(500)
    assert read_description(photos / "circle.png").keywords == ("circle",)


def test_undo_puts_the_bytes_back_even_after_a_reload(serve, visit, photos):
    (photos / "circle.xmp").write_bytes(ODD_XMP)
    page, before = captioned(visit, serve(photos)), contents(photos)
    press(page, "ArrowRight", "e", *" too", "Enter")
    page.get_by_label("Remove a", exact=True).click()
    saved(photos / "circle.png", "mine too", ("b", "c"))
    assert all(text in (photos / "circle.xmp").read_text() for text in (">other<", ">me own<"))
    page.reload()
    expect(page.locator("#undo")).to_be_enabled()
    press(page, "u", "u")
    wait_until(lambda: contents(photos) == before, 20)


def test_a_typed_caption_outlasts_a_failed_save_and_can_be_removed(
    serve, visit, photos, cli, open_run
):
    page, circle = captioned(visit, serve(photos)), photos / "circle.png"
    page.route("**/review/photos/*", lambda route: route.abort(), times=1)
    press(page, "ArrowRight", "e", "ControlOrMeta+a", *"mine", "Enter")
    expect(page.locator("#trouble")).to_contain_text("Yours: mine")
    press(page, "k", "Backspace", *"toy", "Enter")
    saved(circle, CIRCLE, ("toy",))
    cli("caption", circle, "--model", open_run, "--refresh", "--keywords", 3)
    assert "circle" not in read_description(circle).keywords
    page.wait_for_timeout(1500)
    page.get_by_role("button", name="Try again").click()
    saved(circle, "mine")
    page.locator("#text").fill("")
    page.locator("#viewer-accept").click()
    expect(page.locator("#viewer-name")).to_have_text("square.png")
    saved(circle, "")
    expect(card(page, "circle.png")).to_contain_text("No caption")


def test_text_files_belong_to_one_photo_each(serve, visit, photos):
    (photos / "square.png.txt").write_bytes(b"caf\xe9")
    page = captioned(visit, serve(photos, sidecar_format="txt"))
    expect(card(page, "square.png").locator(".text")).to_have_text("café")
    shutil.copy(photos / "square.png", photos / "circle.jpg")
    card(page, "circle.jpg").get_by_role("button", name="Accept").click()
    expect(card(page, "circle.jpg")).to_contain_text("Reviewed")
    expect(card(page, "circle.png").locator(".text")).to_have_text(CIRCLE)
    assert (photos / "circle.jpg.txt").read_text() == f"{SQUARE}\n"


def test_a_name_stays_with_its_pictures(serve, visit, photos):
    teach_first(captioned(visit, client := serve(photos)), "Rex")
    client.stop()
    os.rename(photos / "circle.png", photos / "ball.png")
    os.rename(photos / "square.png", photos / "circle.png")
    page = captioned(visit, serve(photos))
    expect(page.locator(".card .text")).to_have_text(["Rex on white", SQUARE, TRIANGLE])


def test_the_page_follows_the_folder_and_its_problems_go(serve, visit, photos):
    describe(photos / "circle.png", text="mine")
    (photos / "square.png.xmp").write_text("<")
    page = captioned(visit, serve(photos))
    expect(page.locator("#summary")).to_contain_text("1 problem")
    os.rename(photos / "circle.png", photos / "ball.png")
    (photos / "square.png.xmp").unlink()
    expect(card(page, "ball.png")).to_contain_text(CIRCLE)
    expect(page.locator("#notices")).to_contain_text("no photo: circle.png.xmp")
    os.rename(photos / "circle.png.xmp", photos / "ball.png.xmp")
    expect(page.locator("#summary")).to_have_text("3 photos · 1 reviewed")
    expect(page.locator("#notices")).to_be_empty()
    os.rename(photos / "square.png", photos / "ball.png")
    expect(card(page, "ball.png")).to_contain_text("written for another photo")


def test_teaching_renews_saved_captions_and_reaches_the_command(
    serve, visit, photos, cli, open_run, tmp_path
):
    cli("caption", photos, "--model", open_run, "--format", "xmp", "--sentence-case")
    page, circle = captioned(visit, serve(photos)), photos / "circle.png"
    expect(card(page, "square.png").locator(".confidence")).to_contain_text("%")
    teach_first(page, "Rex")
    saved(circle, "Rex on white.")
    assert "Rex on white" in cli("caption", photos, "--model", open_run).out
    page.get_by_role("button", name="Names").click()
    page.get_by_label("Forget Rex").click()
    saved(circle, "A blue circle on white.")
    page.wait_for_timeout(450)
    page.locator("#names").get_by_role("button", name="Undo").click()
    expect(page.locator("#taught")).to_contain_text("Rex")
    saved(circle, "Rex on white.")

    describe(photos / "square.png", text="Grandma's tile")
    cli("caption", photos, "--model", open_run, "--output", gallery := tmp_path / "all.html")
    (page := page.context.browser.new_page()).goto(gallery.as_uri())
    expect(page.locator("figure p")).to_have_text(["Rex on white", "Grandma's tile", TRIANGLE])
    for picture in page.locator("figure img").all():
        expect(picture).to_have_js_property("naturalWidth", 64)
    page.context.close()


def test_the_address_holds_the_search_the_order_and_the_open_photo(serve, visit, photos):
    page = captioned(visit, serve(photos))
    page.get_by_label("Order").select_option("confidence")
    page.get_by_label("Search photos").fill("square")
    press(page, "Enter")
    expect(page.locator("#note")).to_contain_text("best fit")
    order = shown(page)
    card(page, "square.png").locator(".open").click()
    page.reload()
    expect(page.locator("#viewer-name")).to_have_text("square.png")
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()
    expect(page.get_by_label("Search photos")).to_have_value("square")
    assert shown(page) == order
    page.go_back()
    expect(page.get_by_label("Search photos")).to_have_value("")
    expect(page.get_by_label("Order")).to_have_value("confidence")


@pytest.mark.parametrize("size", [(320, 568), (568, 320), (740, 360)])
def test_on_a_phone_the_caption_and_keywords_are_in_reach(serve, visit, photos, size):
    viewport = dict(zip(("width", "height"), size, strict=True))
    page = captioned(visit, serve(photos), **PHONE | {"viewport": viewport})
    for name in ("circle.png", "square.png"):
        card(page, name).locator(".open").tap()
        for part in ("#stage", "#text", "#keywords", "#keyword", "#viewer-accept"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.95, timeout=5000)
        page.locator(".panel").evaluate("panel => panel.scrollTop = 999")
        press(page, "Escape")
        page.wait_for_timeout(450)


def test_a_wrong_token_gets_a_page_that_says_so(serve, visit, photos):
    wrong = {"username": "", "password": "guess"}
    page = visit(serve(photos, token="secret"), http_credentials=wrong)
    expect(page.get_by_role("heading")).to_contain_text("The token is wrong")


def test_without_a_folder_a_photo_can_be_chosen_dropped_or_pasted(serve, visit, photos):
    page = visit(serve())
    page.locator("#files").set_input_files(photos / "circle.png")
    send = """([kind, bytes]) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], "a.png"));
        const fields = { dataTransfer: data, clipboardData: data, bubbles: true };
        const Made = kind === "drop" ? DragEvent : ClipboardEvent;
        document.body.dispatchEvent(new Made(kind, fields));
    }"""
    page.evaluate(send, ["drop", list((photos / "square.png").read_bytes())])
    page.evaluate(send, ["paste", list(b"no photo")])
    expect(page.locator("figcaption")).to_contain_text(["not an image", SQUARE, CIRCLE])
    expect(page.get_by_alt_text("circle.png")).to_have_js_property("naturalWidth", 64)

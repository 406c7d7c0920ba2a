"""The review page in Chromium."""

import errno
import re
import shutil

import pytest
import torch
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from capnet.photos.descriptions import read_description
from capnet.server.review.captioning import Captioning
from tests.server.support import CIRCLE, SQUARE, TRIANGLE, cards, wait_until
from tests.support import HOSTILE, describe

LAPTOP = {"viewport": {"width": 1366, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, serve):
    """Every page must run without an error, and ask nothing of any other server."""
    pages, faults = [], []

    def open_page(client, path="/", **context):
        page = browser.new_page(**(LAPTOP | context))
        page.set_default_timeout(20_000)
        own = (client.url, "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.goto(client.url + path)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert faults == []


def card(page, name):
    return page.locator(".card").filter(has=page.get_by_title(name, exact=True))


def shown(page):
    """The names on screen, in reading order."""
    return page.evaluate(
        """[...document.querySelectorAll(".card")].sort((a, b) => a.ariaPosInSet - b.ariaPosInSet)
           .map((card) => card.querySelector(".name").title)"""
    )


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(photo, text, keywords=None):
    def is_so():
        found = read_description(photo)
        return found.text == text and keywords in (None, found.keywords)

    wait_until(is_so, 60)


def captioned(visit, client, **context):
    cards(client)
    page = visit(client, **context)
    expect(card(page, "triangle.png")).to_contain_text("white")
    return page


def test_captions_come_with_progress_and_problems_with_their_cause(
    serve, visit, photos, gate, monkeypatch
):
    run = Captioning.run
    monkeypatch.setattr(Captioning, "run", lambda self: (gate.clear(), run(self)))
    (photos / "broken.jpg").write_text("no photo")
    (photos / "film.mp4").touch()
    page = visit(serve(photos))
    expect(page.locator("#summary")).to_contain_text("Captioned 0 of 4")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(card(page, "circle.png")).to_contain_text("Captioning…")
    expect(card(page, "circle.png").locator("img")).to_have_js_property("naturalWidth", 64)
    gate.set()
    expect(card(page, "circle.png")).to_contain_text(CIRCLE)
    expect(page.locator("#summary")).to_have_text("4 photos · 0 reviewed · 1 problem")
    expect(page.get_by_role("progressbar")).to_be_hidden()
    expect(page.locator("#notices")).to_contain_text("1 video(s)")
    page.get_by_label("Dismiss").click()
    expect(page.locator("#notices")).to_be_empty()
    page.get_by_label("Show", exact=True).select_option("Problems")
    expect(page.locator(".card")).to_have_text([re.compile("not an image in a format")])


def test_a_review_by_touch_is_saved_undone_and_there_after_a_restart(serve, visit, photos):
    client, circle = serve(photos), photos / "circle.png"
    page = captioned(visit, client, **PHONE)
    card(page, "square.png").get_by_role("button", name="Accept").tap()
    expect(card(page, "square.png")).to_contain_text("Reviewed")
    saved(photos / "square.png", SQUARE)
    page.get_by_role("button", name="Undo").tap()
    saved(photos / "square.png", "")

    card(page, "circle.png").locator(".open").tap()
    expect(page.get_by_alt_text("circle.png")).to_have_js_property("naturalWidth", 64)
    second = page.locator("#choices .words").nth(1)
    second.tap()
    saved(circle, second.inner_text())
    expect(page.get_by_label("Caption", exact=True)).to_have_value(second.inner_text())
    page.get_by_label("Caption", exact=True).fill("Zoë's ball")
    page.get_by_label("Keywords").tap()
    saved(circle, "Zoë's ball")
    others = [word for word in read_description(circle).keywords if word != "circle"]
    page.get_by_label("Keywords").fill("toy, 1999")
    press(page, "Enter")
    expect(page.get_by_label("Remove 1999")).to_be_visible()
    page.get_by_label("Remove circle").tap()
    saved(circle, "Zoë's ball", (*others, "toy", "1999"))
    page.wait_for_timeout(450)  # or it could be the second half of a double tap
    page.get_by_label("Add circle").tap()
    saved(circle, "Zoë's ball", (*others, "toy", "1999", "circle"))
    page.locator("#viewer-undo").tap()
    saved(circle, "Zoë's ball", (*others, "toy", "1999"))
    page.get_by_label("Next photo").tap()
    page.locator("#viewer-accept").tap()
    expect(page.locator("#viewer-name")).to_have_text("triangle.png")
    saved(photos / "square.png", SQUARE)

    client.stop()
    expect(page.locator("#notices")).to_contain_text("The server does not answer")
    page = visit(serve(photos), **PHONE)
    listed = " · ".join([*others, "toy", "1999"])
    expect(card(page, "circle.png")).to_contain_text(re.compile(rf"Zoë's ball\s+{listed}"))
    expect(page.locator("#summary")).to_contain_text("2 reviewed")
    page.get_by_label("Show", exact=True).select_option("To review")
    expect(page.locator(".card .text")).to_have_text([TRIANGLE])


def test_a_review_from_the_keyboard_alone(serve, visit, photos):
    page, square = captioned(visit, serve(photos)), photos / "square.png"
    press(page, "a")  # only shows where the keyboard is
    expect(card(page, "circle.png").locator(".open")).to_be_focused()
    assert not list(photos.glob("*.xmp"))
    press(page, "a")
    expect(card(page, "square.png").locator(".open")).to_be_focused()
    saved(photos / "circle.png", CIRCLE)
    press(page, "Enter", "2")
    second = page.locator("#choices .words").nth(1).inner_text()
    expect(page.locator("#text")).to_have_value(second)
    saved(square, second)
    press(page, "e", "ControlOrMeta+a")
    page.keyboard.type("a sunk tile")  # its letters are shortcuts elsewhere
    press(page, "Enter", "k", "Backspace", *"tile", "Enter")
    saved(square, "a sunk tile", ("tile",))
    press(page, "Escape", "e", *"oops", "Escape")
    expect(page.locator("#text")).to_have_value("a sunk tile")
    press(page, "u", "ControlOrMeta+z")
    saved(square, "a sunk tile", ("square",))
    press(page, "ArrowRight", "Enter")
    saved(photos / "triangle.png", TRIANGLE)
    expect(card(page, "triangle.png").locator(".open")).to_be_focused()  # it was the last
    press(page, "?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()


def test_search_and_least_confident_first(serve, visit, photos, monkeypatch):
    def confidences(naming, evidence, photo, captions):
        thirds = (tuple(naming._network.vocabulary.decode(ids))[2:3] for ids in captions)
        return torch.tensor([{("circle",): 0.9, ("square",): 0.5}.get(w, 0.2) for w in thirds])

    monkeypatch.setattr("capnet.naming.OpenNaming.confidences", confidences)
    page, by_name = captioned(visit, serve(photos)), ["circle.png", "square.png", "triangle.png"]
    expect(card(page, "triangle.png")).to_contain_text("20%")
    press(page, "s")
    wait_until(lambda: shown(page) == by_name[::-1], 60)
    page.get_by_label("Order").select_option("name")
    wait_until(lambda: shown(page) == by_name, 60)
    press(page, "/", *"square", "Enter")
    expect(card(page, "square.png").locator(".open")).to_be_focused()
    press(page, "e", "ControlOrMeta+a", *"Lisbon", "Enter", "Escape")
    saved(photos / "square.png", "Lisbon")
    expect(card(page, "square.png").locator(".open")).to_be_focused()
    page.get_by_label("Search photos").fill("")
    wait_until(lambda: shown(page) == by_name, 60)
    press(page, *"lisbon", "Enter")
    wait_until(lambda: shown(page)[0] == "square.png", 60)


def test_a_conflict_and_a_failed_save_are_shown_and_lose_nothing(serve, visit, photos, monkeypatch):
    page, circle = captioned(visit, serve(photos)), photos / "circle.png"
    press(page, "ArrowRight", "e", "ControlOrMeta+a", *"mine")
    describe(circle, text="theirs")
    expect(page.locator("#summary")).to_contain_text("1 reviewed")  # the page has heard of it
    press(page, "Enter")
    expect(page.locator("#trouble")).to_contain_text(
        re.compile(r"another program.*Yours: mine", re.S)
    )
    expect(page.locator("#text")).to_have_value("theirs")
    saved(circle, "theirs")
    page.get_by_role("button", name="Save mine instead").click()
    saved(circle, "mine")

    def no_space(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", no_space)
        press(page, "ArrowRight", "a")
        cause = "square.png.xmp: cannot write: No space left on device"
        expect(page.locator("#trouble")).to_contain_text(cause)
    press(page, "Escape")
    expect(card(page, "square.png")).to_contain_text(cause)
    expect(page.locator("#summary")).to_contain_text("1 problem")
    card(page, "square.png").locator(".open").click()
    page.get_by_role("button", name="Try again").click()
    saved(photos / "square.png", SQUARE)
    expect(page.locator("#trouble")).to_be_hidden()


def test_a_name_is_taught_kept_and_forgotten(serve, visit, photos, monkeypatch):
    shutil.copy(photos / "circle.png", photos / "ball.png")
    client = serve(photos)
    page = captioned(visit, client)
    press(page, "ArrowRight", "x")
    card(page, "circle.png").hover()
    page.get_by_label("Select circle.png").check()
    expect(page.locator("#selection")).to_contain_text("2 selected")
    press(page, "n", "!", "Enter")
    expect(page.locator("#names-error")).to_contain_text("no letter or digit")
    press(page, "Backspace", *"Rex", "Enter")
    expect(page.locator(".card .text")).to_have_text(["Rex on white"] * 2 + [SQUARE, TRIANGLE])

    client.stop()
    page = captioned(visit, serve(photos))
    expect(card(page, "circle.png")).to_contain_text("Rex on white")
    page.get_by_role("button", name="Names").click()
    expect(page.locator("#taught")).to_contain_text("2 examples")
    page.get_by_label("Forget Rex").click()
    expect(card(page, "circle.png")).to_contain_text(CIRCLE)

    press(page, "Escape")
    for name in ("circle.png", "square.png"):
        page.get_by_label(f"Select {name}").check()
    (photos / "square.png").write_text("no longer a photo")
    page.get_by_role("button", name="Teach a name").click()
    press(page, *"Bo", "Enter")
    expect(page.locator("#names-error")).to_contain_text("square.png: it is no longer the picture")


def test_text_stays_text_and_the_token_is_a_password(serve, visit, photos):
    name = "<img src=x onerror=alert(1)><script>.png"
    shutil.copy(photos / "circle.png", photos / name)
    describe(photos / name, text=HOSTILE, keywords=("<b>x</b>",))
    credentials = {"username": "", "password": "secret"}
    page = visit(serve(photos, token="secret"), http_credentials=credentials)
    expect(card(page, name).locator(".text")).to_have_text(HOSTILE)
    press(page, "ArrowRight", "x", "n", *"<script>y", "Enter")
    expect(page.locator("#toast")).to_contain_text("<script>y")
    card(page, name).locator(".open").click()
    expect(page.locator("#viewer-name")).to_have_text(name)
    expect(page.locator("#text")).to_have_value(HOSTILE)
    expect(page.locator("#keywords")).to_contain_text("<b>x</b>")
    expect(page.locator("#choices")).to_contain_text("<script>y")
    assert page.locator("body script, b, [onerror]").count() == 0


def test_only_the_cards_on_screen_exist(serve, visit, photos):
    for number in range(300):
        (photos / f"{number:03d}.png").hardlink_to(photos / "circle.png")
    page = visit(serve(photos, sidecar_format="txt"))
    expect(card(page, "000.png")).to_contain_text(CIRCLE)
    press(page, "End")
    expect(card(page, "triangle.png")).to_be_in_viewport()
    expect(card(page, "triangle.png")).to_contain_text(TRIANGLE)
    assert page.locator(".card").count() < 50
    press(page, "Enter")
    expect(page.get_by_label("Keywords")).to_be_hidden()
    press(page, "a")
    wait_until((photos / "triangle.txt").exists, 60)


@pytest.mark.parametrize(("device", "scheme"), [(LAPTOP, "light"), (PHONE, "dark")])
def test_axe_finds_nothing_serious_and_nothing_overflows(serve, visit, photos, device, scheme):
    (photos / "broken.jpg").write_text("no photo")
    (photos / "film.mp4").touch()
    describe(photos / "square.png", text="reviewed")
    page = captioned(visit, serve(photos), color_scheme=scheme, **device)
    for keys in [("ArrowRight", "ArrowRight", "x"), ("Enter",), ("Escape", "n"), ("Escape", "?")]:
        press(page, *keys)
        violations = Axe().run(page).response["violations"]
        serious = [v for v in violations if v["impact"] in ("serious", "critical")]
        assert [(v["id"], v["nodes"][0]["html"]) for v in serious] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= device["viewport"]["width"]


def test_the_openapi_page_needs_no_network(serve, visit):
    page = visit(serve(), "/docs")
    own = ["/caption", "/search", "/health", "/api/generate", "/api/chat", "/api/tags"]
    own += ["/api/ps", "/api/show", "/api/version"]
    paths = [*own, "/v1/chat/completions", "/v1/responses", "/v1/models", "/v1/models/{name}"]
    expect(page.locator(".opblock-summary-path")).to_have_text(paths)

import logging
import sys

import pytest
from matplotlib.figure import Figure
from PIL import Image

from capnet import Caption
from capnet.alt.graphics import Graphics, TextLine, largest_text

LOGO = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 300 100">{}</svg>"""
MARK = '<circle cx="50" cy="50" r="35" fill="crimson"/>'
WORDS = """<text x="100" y="60" font-family="Futura" font-size="50" font-weight="bold">ACME</text>
<text x="102" y="85" font-size="12">Anvils since 1949</text>"""


@pytest.fixture(scope="module")
def graphics():
    return Graphics()


def captioned(path, text, kind):
    words = tuple(text.lower().rstrip(".").split())
    return Caption(
        text=text, logprob=0, confidence=1, image=str(path), words=words, finished=True, kind=kind
    )


def test_the_command_quotes_a_logo_and_a_chart(cli, siglip_cache, tmp_path):
    (tmp_path / "a.svg").write_text(LOGO.format(MARK + WORDS))
    axes = (figure := Figure(figsize=(6, 4))).subplots()
    axes.bar(["North", "South", "East", "West"], [3, 5, 2, 4])
    axes.set(title="Sales by region", ylabel="Millions", xlabel="Region")
    figure.savefig(tmp_path / "b.png")
    (page := tmp_path / "a.md").write_text("![](a.svg) ![](b.png)")
    assert cli("alt", page, "--write").status == 0
    assert page.read_text() == "![Logo: ACME](a.svg) ![Bar chart: Sales by region](b.png)"


@pytest.mark.parametrize(
    ("content", "caption", "kind", "expected"),
    [
        (WORDS, "a logo", "logo", "logo: ACME"),
        (WORDS, "A sign on a wall.", "photo", "A sign on a wall."),
        (WORDS, "My own prefix.", "logo", "My own prefix."),
        (MARK, "A logo.", "logo", "A logo."),
        (f"<title>Acme\n Anvils</title>{MARK}", "A logo.", "logo", "Logo: Acme Anvils"),
        (f"<title>Artboard 3</title>{MARK}", "A logo.", "logo", "A logo."),
    ],
    ids=["lower-case", "photo", "steered", "no-text", "title", "editors-title"],
)
def test_only_a_graphics_own_words_are_quoted(graphics, tmp_path, content, caption, kind, expected):
    (path := tmp_path / "a.svg").write_text(LOGO.format(content))
    assert graphics.alt_text(captioned(path, caption, kind)) == expected


@pytest.mark.parametrize("size", [(1, 1), (5000, 1), (1, 5000)])
def test_a_sliver_has_no_text(graphics, tmp_path, size):
    Image.new("RGB", size).save(path := tmp_path / "a.png")
    assert graphics.alt_text(captioned(path, "A logo.", "logo")) == "A logo."


def test_without_the_extra_the_kind_is_all_and_that_is_said_once(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    (path := tmp_path / "a.svg").write_text(LOGO.format(WORDS))
    graphics, caption = Graphics(), captioned(path, "A logo.", "logo")
    with caplog.at_level(logging.INFO, "capnet"):
        assert [graphics.alt_text(caption), graphics.alt_text(caption)] == ["A logo."] * 2
    assert caplog.text.count("[ocr]") == 1


def line(text, left, top, size):
    return TextLine(text, left, top, left + size * len(text) / 2, top + size)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([line("A small note", 0, 0, 10), line("The title", 0, 90, 30)], "The title"),
        ([line("Desktop App", 0, 32, 30), line("Welcome to", 0, 0, 30)], "Welcome to Desktop App"),
        ([line("Linux", 80, 0, 30), line("Rocky", 0, 2, 30)], "Rocky Linux"),
        ([line("1,000,000", 0, 0, 40), line("Visits a day", 0, 90, 20)], "Visits a day"),
        ([line("File Edit", 0, 0, 20), line("Piece", 99, 0, 20), line("Go", 0, 90, 20)], "Go"),
        ([line(f"Tab {c}:", 99 * i, 0, 20) for i, c in enumerate("ABCD")], "Tab A, Tab B, Tab C"),
        ([line("And so on.", 0, 21 * i, 20) for i in range(4)], " ".join(["And so on."] * 4)),
        ([line("Stacked bars", 0, 0, 20), TextLine("BRCA", 300, 40, 440, 52)], "Stacked bars"),
        ([line("42", 0, 0, 20)], ""),
    ],
    ids=["largest", "two-rows", "two-words", "number", "menu", "labels", "prose", "legend", "42"],
)
def test_which_lines_are_quoted(lines, expected):
    assert largest_text(lines) == expected


@pytest.mark.parametrize(
    ("text", "is_private"),
    [
        ("anna.berg@example.com", True),
        ("Call +44 (0)20 7946 0958", True),
        ("Card 4111 1111 1111 1111", True),
        ("Key sk-proj-4fT9xQ2mLp81ZrVb", True),
        ("Password: hunter2", True),
        ("Sales 2019-2024", False),
        ("Report of 2024-05-17", False),
        ("Over 1,250,000 users", False),
    ],
)
def test_private_text_is_never_quoted(text, is_private):
    lines = [TextLine(text, 0, 0, 900, 60), TextLine("Welcome back", 0, 300, 100, 315)]
    assert largest_text(lines) == ("Welcome back" if is_private else text)

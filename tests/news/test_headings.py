import textwrap

import pytest

import capnet
from capnet.news.stories import read_article, without_headings

FIRST = (
    "The Harbour Museum opened its summer show on Tuesday, with a talk by the astronaut Nora "
    "Quill, who flew three missions."
)
SECOND = "Volunteers spent two years on the engine of a red Zephyr motorcycle from 1974."
HEADLINES = [
    "Astronaut opens summer show",
    "ASTRONAUT OPENS SUMMER SHOW.",
    "Is this the best show yet?",
    "Space show comes to the U.K.",
    "Astronaut Opens Show\nBy Ann Other\n12 May 2024",
]


@pytest.mark.parametrize("width", [72, 1000])
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("headline", HEADLINES)
def test_a_text_file_gives_the_story_without_its_headings(tmp_path, headline, gap, width):
    first, second = (textwrap.fill(paragraph, width) for paragraph in (FIRST, SECOND))
    (path := tmp_path / "a.txt").write_text(gap.join([headline, first, "Two years' work", second]))
    assert read_article(path).split() == f"{FIRST} {SECOND}".split()


@pytest.mark.parametrize(
    "text",
    [
        *(textwrap.fill(f"{FIRST} {SECOND}", width) for width in range(20, 100, 7)),
        "Only a headline",
        "notes without stops\n\nand more of them",
        f"The mayor said:\n\n{FIRST}\n- one thing\n- another\n\nThe last line lacks its stop",
    ],
)
def test_wrapped_lines_lists_and_notes_are_no_headings(text):
    assert without_headings(text) == text


def test_a_headline_is_not_the_lead_of_a_text_given_in_python(english, folder):
    text = f"{HEADLINES[0]}\n\n{FIRST}"
    assert capnet.NewsCaptioner.load().caption(folder / "b.png", text, method="lead").text == FIRST


@pytest.mark.parametrize("first_line", ["title: Show", "# a comment", '"title": Show'])
def test_front_matter_is_no_part_of_the_story(tmp_path, first_line):
    (path := tmp_path / "a.md").write_text(f"---\n{first_line}\n\nby: Ann\n\n---\n\n{FIRST}\n")
    assert read_article(path) == FIRST

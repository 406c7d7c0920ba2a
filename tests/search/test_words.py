import os

import pytest

import capnet
from capnet.search import index, library
from capnet.search.words import find_words, plain_words
from tests.support import describe, draw_dataset


@pytest.fixture
def photos(tmp_path):
    """By what they show."""
    by_caption = {}
    for name, text in draw_dataset(tmp_path, 45, seed=5).items():
        by_caption.setdefault(text.removeprefix("a ").removesuffix(" on white"), []).append(
            tmp_path / name
        )
    return by_caption


def best(opened, query, top=1):
    return [hit.image for hit in opened.search(query, top)]


@pytest.mark.parametrize(
    ("query", "written", "expected"),
    [
        ("zoe", "Zo\u00eb\u2019s party", "all"),
        ("ZO\u00cb'S parties", "party for Zoe\u0308", "all"),
        ("the beaches", "Beach", "all"),
        ("\u6771\u4eac", "2019\u5e74\u6771\u4eac\u306e\u591c", "all"),
        ("Rex in 2019", "Rex, 2018", "some"),
        ("cat", "cathedral", "none"),
        ("on the", "on the sofa", "none"),
    ],
)
def test_words_match_whatever_their_case_accents_and_number(query, written, expected):
    matches = find_words(query, [f" {' '.join(plain_words(written))} ", ""], lambda word: False)
    assert matches.has_all.tolist() == [expected == "all", False]
    assert matches.has_any.tolist() == [expected != "none", False]


def test_a_name_counts_for_more_than_a_word_that_the_picture_can_show():
    written, known = [" daisy ", " sofa ", " rex ", ""], {"daisy", "sofa"}
    daisy, sofa, rex, nothing = find_words(
        "Daisy and rex on a sofa", written, known.__contains__
    ).scores
    assert daisy == rex > sofa > nothing


def test_photos_with_all_the_words_come_first_however_they_look(
    gated, photos, tmp_path, monkeypatch
):
    monkeypatch.setattr(library, "_SHORTLIST", 2)
    mine, capnets = photos["blue square"][:2]
    describe(mine, text="Circle line", keywords=("Red",))
    describe(capnets, text="red circle", is_capnets=True)
    first, second = capnet.Library.open(tmp_path, gated.folder).search("a red circle", 2)
    assert (first.image, first.score > second.score) == (str(mine), True)
    assert second.image in map(str, photos["red circle"])


def test_a_name_and_the_picture_choose_together(gated, photos, tmp_path):
    named = [photos["green triangle"][-1], photos["red circle"][-1]]
    for photo in named:
        describe(photo, keywords=("Quill",))
    opened = capnet.Library.open(tmp_path, gated.folder)
    assert best(opened, "Quill, a green triangle") == [str(named[0])]
    assert best(opened, "Quill, a red circle") == [str(named[1])]


def test_the_index_follows_sidecars_and_reads_no_other_again(
    trained, photos, tmp_path, monkeypatch
):
    first, second = photos["blue square"][:2]
    describe(first, text="Quill")
    assert best(capnet.Library.open(tmp_path, trained.folder), "quill", 5) == [str(first)]
    read, written_words = [], index.written_words
    monkeypatch.setattr(index, "written_words", lambda *a: read.append(a[0]) or written_words(*a))
    os.rename(f"{first}.xmp", second.with_suffix(".xmp"))
    assert best(capnet.Library.open(tmp_path, trained.folder), "quill", 5) == [str(second)]
    assert read == [first, second]


def test_a_photo_with_a_damaged_sidecar_is_still_found(cli, gated, folder):
    (folder / "b.xmp").write_text("<a>")
    result = cli("search", folder, "blue", "--model", gated.folder)
    assert ("b.png" in result.out, "b.xmp, line 1: not valid XML" in result.err) == (True, True)

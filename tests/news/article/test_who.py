"""Captions for people who are said to be pictured, and what is guessed without them."""

import json

import numpy as np
import pytest

import capnet
from capnet.news.article.matching import Match, PhotoEvidence
from capnet.news.article.pictured import checked_names, find_pictured
from capnet.news.article.ranking import rank
from capnet.news.article.reading import Article
from capnet.news.article.scorer import shipped_weights
from capnet.news.model import METHODS
from tests.news.article.test_article import STORY

COUNCIL = """The council met at the opening ceremony of the new library on Monday.

Mayor Ada Finch cut the ribbon. Finch thanked Mai Okoro for the design. José García, the director
of the Harbour Alliance, gave a speech at Ivo Marsh's party. García praised the builders.

Attorneys Lena Voss and Omar Reed signed the lease. Tom Reed sold the land. If the roof leaks,
Mai Okoro will resign. Ivo Marsh took the pictures."""
SURNAMES = ("Finch", "Okoro", "García", "Marsh", "Voss", "Reed")


@pytest.fixture(autouse=True)
def _models(english, siglip_cache):
    """The parser, and the word frequencies that come with SigLIP."""


def captions(story, *who, scene="", max_words=None):
    """Every candidate in order, for a photo that is equally like each sentence."""
    article = Article(story)
    photo = PhotoEvidence(np.zeros((2, 1)), {}, tuple(scene.split()))
    match = Match(article, photo, dict.fromkeys(range(len(article.sentences)), np.zeros(2)), {})
    pictured = find_pictured(article, checked_names(who))
    return [caption.text for caption in rank(match, shipped_weights(), max_words, pictured)]


def surnames_in(text):
    return {name for name in SURNAMES if name in text}


@pytest.mark.parametrize(
    ("who", "opening"),
    [
        (["Ada Finch"], "Mayor Ada Finch"),
        (["José García"], "José García, the director of the Harbour Alliance"),
        (["Mai Okoro"], "Mai Okoro"),
        (["Omar Reed"], "Attorney Omar Reed"),
        (["Omar Reed", "Lena Voss"], "Attorneys Omar Reed and Lena Voss"),
        (["Ivo Marsh", "Ada Finch"], "Ivo Marsh and Mayor Ada Finch"),
        (["Finch", "Ada Finch"], "Mayor Ada Finch"),
        (["García", "Finch"], "José García, the director of the Harbour Alliance, and Mayor Ada"),
        (
            ["García", "Finch", "Marsh"],
            "José García, the director of the Harbour Alliance; Mayor Ada Finch; and Ivo Marsh",
        ),
    ],
)
def test_every_caption_opens_with_the_people_and_their_titles_and_names_no_other(who, opening):
    ranked = captions(COUNCIL, *who, scene="a man standing at a podium")
    assert len(ranked) > 1
    for caption in ranked:
        assert caption.startswith(opening)
        assert surnames_in(caption) == surnames_in(opening + " ".join(who))


def test_a_caption_says_of_a_person_only_what_the_story_says_of_them():
    ranked = captions(COUNCIL, "García")
    assert "José García, the director of the Harbour Alliance, praised the builders." in ranked
    assert "Attorneys Lena Voss and Omar Reed signed the lease." in captions(
        COUNCIL, "Voss", "Omar Reed"
    )
    assert not any("land" in caption for caption in captions(COUNCIL, "Omar Reed"))
    assert not any("resign" in caption for caption in captions(COUNCIL, "Okoro"))
    assert not any("ribbon" in caption for caption in captions(COUNCIL, "Finch", "Okoro"))


@pytest.mark.parametrize(
    ("story", "given", "shortest"),
    [
        (COUNCIL, "okoro", "Mai Okoro."),
        (COUNCIL, "  Mai ", "Mai Okoro."),
        (COUNCIL, "MAI OKORO", "Mai Okoro."),
        (COUNCIL, "Mayor Finch", "Mayor Ada Finch."),
        (COUNCIL, "Dr. Mai Okoro", "Dr. Mai Okoro."),
        ("Inés Muñoz won the race.", "Ines Munoz", "Inés Muñoz."),
        ("Ines Munoz won the race.", "Inés Muñoz", "Inés Muñoz."),
        ("Ines Maria Munoz won the race.", "Ines Munoz", "Ines Maria Munoz."),
        ("Ivo Reed-Marsh won the race.", "Reed-Marsh", "Ivo Reed-Marsh."),
        ("Mayor Finch cut the ribbon.", "Ada Finch", "Mayor Ada Finch."),
        ("Mayor Tom Finch spoke. Finch left.", "Ada Finch", "Ada Finch."),
        ("Mayor Tom Finch cut the ribbon.", "Mrs Finch", "Mrs Finch."),
        ("Mayor Tom Finch cut the ribbon.", "Dean Finch", "Dean Finch."),
        ("Yes", "山田太郎", "山田太郎"),
    ],
)
def test_a_name_is_completed_from_the_story_and_never_made_another_persons(story, given, shortest):
    assert min(captions(story, given), key=len) == shortest


@pytest.mark.parametrize(
    ("sentence", "title"),
    [
        ("Former council member Ada Finch spoke.", "Former council member Ada Finch."),
        ("The board heard Acting Supt. Ada Finch.", "Acting Supt. Ada Finch."),
        ("On Monday Chief of Police Ada Finch spoke.", "Chief of Police Ada Finch."),
        ("They thanked beekeeper Ada Finch.", "Beekeeper Ada Finch."),
        ("Ada Finch is now the mayor of Dunmore.", "Ada Finch, the mayor of Dunmore."),
        ("We met Ada Finch, a nurse who works nights.", "Ada Finch, a nurse."),
        ("Ada Finch is not the mayor.", "Ada Finch."),
        ("She told the officer Ada Finch would resign.", "Ada Finch."),
        ("Albert Reed founded it. Albert Reed Principal Ada Finch spoke.", "Principal Ada Finch."),
        ("They heard Lt. Governor Ada Finch.", "Lt. Governor Ada Finch."),
        ("Later, Ward 4 Councillor Ada Finch spoke.", "Ward 4 Councillor Ada Finch."),
        ("We met State Auditor and Inspector Ada Finch.", "State Auditor and Inspector Ada Finch."),
        ("With several church leaders Ada Finch opened it.", "Ada Finch."),
        ("They met Mayor-elect Ada Finch.", "Mayor-elect Ada Finch."),
        ("(Mayor Ada Finch opened the library.)", "Mayor Ada Finch."),
        ("They thanked council member and mayor Ada Finch.", "Mayor Ada Finch."),
        ("Ada Finch was the mayor.", "Ada Finch."),
        ("A friend of Ada Finch is the mayor.", "Ada Finch."),
        ("According to Ada Finch, the mayor resigned.", "Ada Finch."),
        ("Tom Reed beat opponent Ada Finch.", "Ada Finch."),
        ("Tom Reed won. Reed critic Ada Finch objected.", "Ada Finch."),
        ("We met Ada Finch, an adviser to Tom Reed.", "Ada Finch."),
        ("We met Ada Finch, a teacher at the same school.", "Ada Finch."),
    ],
)
def test_a_title_is_what_the_story_calls_the_person(sentence, title):
    assert min(captions(sentence, "Ada Finch"), key=len) == title


def test_a_name_that_the_story_lacks_is_used_as_given_with_a_warning(caplog):
    ranked = captions(COUNCIL, "Ada Fynch")
    assert "Ada Fynch at the opening ceremony of the new library." in ranked
    assert all(caption.startswith("Ada Fynch") and not surnames_in(caption) for caption in ranked)
    assert "does not name Ada Fynch" in caplog.text
    assert "It has Ada Finch" in caplog.text


def test_a_father_and_his_son_are_two_people():
    ranked = captions("Coach Tom Reed Jr. won the cup.", "Tom Reed, Sr.", "Tom Reed Jr.")
    assert ranked == ["Tom Reed, Sr. and Coach Tom Reed Jr."]
    ranked = captions("Tom Alan Reed won the cup.", "Tom Reed Sr.", "Tom Reed Jr.")
    assert ranked == ["Tom Alan Reed Sr. and Tom Alan Reed Jr."]


def test_a_surname_that_two_people_have_is_refused():
    with pytest.raises(capnet.CapnetError, match="Reed could be Omar Reed or Tom Reed"):
        captions(COUNCIL, "Reed")


def test_a_word_limit_drops_the_title_before_the_name():
    assert captions(COUNCIL, "García", max_words=4) == ["José García."]


def test_without_who_two_people_are_paired_only_if_one_sentence_has_both():
    story = (
        "Lena Voss thanked Omar Reed for the design. Mayor Ada Finch cut the ribbon. "
        "The band played at José García's party."
    )
    ranked = captions(story)
    assert {"Lena Voss and Omar Reed.", "Mayor Ada Finch."} <= set(ranked)
    together = {frozenset(names) for names in map(surnames_in, ranked) if len(names) > 1}
    assert together == {frozenset({"Voss", "Reed"})}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--who", " "], "--who needs a person's name"),
        (["--who", "Nora Quill, Ivo Marsh"], "--who takes each person's name on its own"),
        (["--who", "Nora Quill and Ivo Marsh"], "--who takes each person's name on its own"),
        (["--who", "a" * 101], "limit of 100 characters"),
        (["--who", "Quill"] * 21, "limit of 20 people"),
        (["--who", "Quill", "--max-words", "1"], "--max-words leaves no room for Nora Quill"),
        (["--who", "Quill", "--method", "nearest"], "--who is for the article method, not nearest"),
    ],
)
def test_the_command_refuses_what_it_cannot_honour(cli, tmp_path, arguments, message):
    (story := tmp_path / "story.txt").write_text(STORY)
    result = cli("news", "caption", capnet.sample_photos()[0], story, *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_a_corpus_file_is_refused(cli, corpus):
    result = cli("news", "caption", corpus / "articles.jsonl", "--who", "Nora Quill")
    assert result.status == 2
    assert "--who is for the photos of one story" in result.err


@pytest.mark.parametrize("method", METHODS)
def test_the_papers_methods_refuse_who_and_mark_their_guesses(news_run, method):
    captioner, photo = capnet.NewsCaptioner.load(news_run), capnet.sample_photos()[0]
    with pytest.raises(capnet.CapnetError, match=f"`who` is for the article method, not {method}"):
        captioner.caption(photo, STORY, method=method, who="Nora Quill")
    named = captioner.caption(photo, "Nora Quill picked ripe apples.", method=method)
    assert "Quill" in named.text
    assert named.guess
    assert not captioner.caption(photo, "Farmers picked apples near Oslo.", method=method).guess


def test_who_overrules_the_photo_and_only_a_guess_is_marked(cli, siglip_cache, tmp_path):
    (story := tmp_path / "story.txt").write_text(STORY)
    astronaut, _, motorcycle = capnet.sample_photos()

    def records(*arguments):
        out = cli("news", "caption", *arguments, story, "--format", "jsonl").out
        return [json.loads(line) for line in out.splitlines()]

    guessed, nameless = records(astronaut, motorcycle)
    assert ("Nora Quill" in guessed["caption"], guessed["guess"]) == (True, True)
    assert "guess" not in nameless
    (told,) = records("--who", "marsh", "--n-best", 3, astronaut)
    assert told["alternatives"]
    for record in (told, *told["alternatives"]):
        assert record["caption"].startswith("Photographer Ivo Marsh")
        assert "guess" not in record
        assert any("Photographer Ivo Marsh" in source for source in record["sources"])

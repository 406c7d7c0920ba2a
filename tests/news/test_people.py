"""Telling people's names from other names."""

import pytest

from capnet.news.language import parse
from capnet.news.people import People, name_words

pytestmark = pytest.mark.usefixtures("english")

STORY = """Mayor Ada Finch opened Finch High School in Dunmore on Monday. "It is ours," said Mai
Okoro. The Harbour Alliance paid for it, and Okoro thanked Tom Finch. Anna van der Berg and
Ivo Day-Marsh taught there in March. Pete White painted it white."""


@pytest.fixture(scope="module")
def people(english):
    return People(list(parse(STORY)))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Mayor Ada Finch in Dunmore", ["Ada Finch"]),
        ("Okoro's thanks", ["Mai Okoro"]),
        ("a lesson by Anna van der Berg and Day-Marsh", ["Anna van der Berg", "Ivo Day-Marsh"]),
        ("Finch", ["Finch"]),
        ("The Harbour Alliance at Finch High School on Monday", []),
        ("a white school in Dunmore in March", []),
    ],
)
def test_a_text_names_people_and_not_places_bodies_or_dates(people, text, named):
    assert people.named_in(text) == set(map(name_words, named))


def test_a_sentence_that_has_one_finch_does_not_have_the_other(people):
    assert people.share_a_sentence(people.named_in("Mai Okoro and Tom Finch"))
    assert not people.share_a_sentence(people.named_in("Mai Okoro and Ada Finch"))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("José GARCÍA", "jose garcia"),
        ("Jose\u0301", "José"),
        ("Łukasz Sørensen", "Lukasz Sorensen"),
        ("Tim O\u2019Hara", "Tim O'Hara"),
        ("Ivo Day-Marsh, Jr.", "Ivo Day Marsh"),
    ],
)
def test_names_are_compared_without_case_accents_or_punctuation(one, other):
    assert name_words(one) == name_words(other)

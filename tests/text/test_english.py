import pytest

from capnet.text import english
from capnet.text.names import NameList

NAMES = NameList(
    [
        "insect\tinsects\tan\tcount\t\tanimal\t",
        "tomato\ttomatoes\ta\tcount\t\tfood\t",
        "ukulele\tukuleles\ta\tcount\t\tthing\t",
        "hourglass\thourglasses\tan\tcount\t\tthing\t",
        "meat\t\t\tmass\t\tfood\t",
        "snow\t\t\tmass\t\tthing\t",
        "binoculars\t\t\tpair\t\tthing\t",
        "red panda\tred pandas\ta\tcount\t\tanimal\t",
        "devil's claw\tdevil's claws\ta\tcount\t\tplant\t",
        "bowl\tbowls\ta\tcount\t\tthing\t",
        "person\tpeople\ta\tcount\t\tperson\t",
    ]
)


@pytest.mark.parametrize(
    ("found", "right"),
    [
        ("a insect on a old bowl", "an insect on an old bowl"),
        ("an ukulele and a hourglass", "a ukulele and an hourglass"),
        ("a meat in a bowl", "meat in a bowl"),
        ("a man holding a black binoculars", "a man holding black binoculars"),
        ("a tomatoes in a bowl", "tomatoes in a bowl"),
        ("two ripe tomato in a bowl", "two ripe tomatoes in a bowl"),
        ("a bowl of tomato", "a bowl of tomatoes"),
        ("a man playing ukulele", "a man playing a ukulele"),
        ("a slice of tomato", "a slice of tomato"),
        ("a bowl in front of tomato", "a bowl in front of a tomato"),
        ("a few tomatoes", "a few tomatoes"),
        ("a snow covered hill", "a snow covered hill"),
        ("a man eats tomatoes", "a man eats tomatoes"),
        ("a black and white insect", "a black and white insect"),
        ("a bowl bowl", "a bowl"),
        ("a bowl and a bowl", "a bowl"),
        ("a man and a man", "a man and a man"),
        ("a red red panda", "a red panda"),
        ("a black and black bowl", "a black bowl"),
    ],
)
def test_articles_and_number_suit_the_name(found, right):
    words = english.without_stutter(NAMES.join(found.split()))
    words = english.with_agreement(words, NAMES, unlearnt=NAMES.forms)
    assert " ".join(english.with_a_or_an(words, NAMES)) == right


@pytest.mark.parametrize(
    ("found", "neutral"),
    [
        ("a man holding his phone", "a person holding their phone"),
        ("a woman with a dog next to her", "a person with a dog next to them"),
        ("a woman brushing her teeth", "a person brushing their teeth"),
        ("a man and a woman on a bench", "two people on a bench"),
        ("an old man and woman", "an old person and another person"),
        ("a male skier", "a skier"),
        ("a male rides a horse", "a person rides a horse"),
        ("two girls and a boy", "two children and a child"),
        ("a girl smiles as she catches a ball", "a child smiles as they catch a ball"),
        ("a mannequin in a window", "a mannequin in a window"),
    ],
)
def test_a_neutral_caption_guesses_no_gender(found, neutral):
    assert " ".join(english.without_gender(found.split())) == neutral


def test_the_longest_name_is_one_token():
    tokens = ["a", "red", "panda", "by", "a", "red", "devil", "'s", "claw"]
    assert NAMES.join(tokens) == ["a", "red panda", "by", "a", "red", "devil's claw"]


def test_a_learnt_name_is_changed_only_where_it_must_be_plural():
    for found, right in [("a couple of insect", "a couple of insects"), ("a bowl of tomato",) * 2]:
        assert " ".join(english.with_agreement(found.split(), NAMES, unlearnt=())) == right

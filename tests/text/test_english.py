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
    ],
)
def test_the_article_suits_the_next_word(found, right):
    assert " ".join(english.with_a_or_an(NAMES.join(found.split()), NAMES)) == right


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


@pytest.mark.parametrize(
    "found",
    ["a horse", "a black and white photo of a horse", "a cartoon horse", "a close up of a horse"],
)
def test_a_drawing_is_called_that_once(found):
    assert " ".join(english.as_picture_of(found.split(), "a drawing of")) == "a drawing of a horse"


def test_a_drawings_caption_stays_one_phrase():
    found = "a horse is standing in front of a painting of a barn".split()
    right = "a drawing of a horse standing in front of a painting of a barn"
    assert " ".join(english.as_picture_of(found, "a drawing of")) == right

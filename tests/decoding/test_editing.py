"""Edits of a caption, for a photo whose masses and presences are set by the test."""

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from capnet.decoding.contents import Contents
from capnet.decoding.editing import Draft, as_picture_of, by_truth, edit
from capnet.model import ModelConfig, build_model
from capnet.text.names import NameList
from capnet.text.vocabulary import Vocabulary

NAMES = NameList(
    f"{name}\t{name}s\ta\tcount\t{broader}\t{family}\t"
    for name, broader, family in [
        ("dog", "", "animal"),
        ("beagle", "dog", "animal"),
        ("otter", "", "animal"),
        ("beaver", "", "animal"),
        ("hammer", "", "thing"),
        ("couch", "", "thing"),
        ("road", "", "place"),
        ("river", "", "place"),
        ("person", "", "person"),
    ]
)
LEARNT = (
    "a dog dogs couch road river person man woman his on in of the side top to next with holding "
    "swimming lying red wooden surface two is"
).split()


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    config = ModelConfig(architecture="gated", word_hints=True, open_vocabulary=True)
    network = build_model(config, Vocabulary(LEARNT, names=NAMES), 256)
    vectors = torch.randn(len(NAMES), 256)
    vectors[NAMES.forms["beaver"]] = vectors[NAMES.forms["otter"]] + 0.3 * torch.randn(256)
    network.scorer.set_vectors(normalize(vectors))
    return network


def photo(network, masses, present=""):
    mass, presence = np.zeros(len(NAMES), np.float32), np.zeros(network.learnt, np.float32)
    ranked = [NAMES.forms[name] for name in masses]
    mass[ranked] = list(masses.values())
    presence[network.vocabulary.encode(present.split())] = 0.9
    return Contents(network, ranked, mass, presence, strangeness=1)


BEAGLE, SOME_DOG = {"beagle": 0.9, "dog": 1}, {"dog": 1, "beagle": 0.3}
OTTER, HAMMER = {"otter": 0.5, "beaver": 0.48}, {"hammer": 0.9}


@pytest.mark.parametrize(
    ("masses", "present", "found", "right"),
    [
        (BEAGLE, "lying couch", "a dog lying on a couch", "a beagle lying on a couch"),
        (BEAGLE, "two couch", "two dogs on a couch", "two beagles on a couch"),
        (SOME_DOG, "lying couch", "a dog lying on a couch", "a dog lying on a couch"),
        (BEAGLE, "next", "a beagle next to a dog", "a beagle"),
        (HAMMER, "", "a hammer on the side of a road", "a hammer"),
        (HAMMER, "red", "a red hammer on a wooden surface", "a red hammer"),
        (HAMMER, "couch", "a red hammer on top of a couch", "a hammer on a couch"),
        (HAMMER, "", "a man holding a hammer", "a hammer"),
        (HAMMER, "man holding", "a man holding a hammer", "a man holding a hammer"),
        (HAMMER, "man", "a man holding a hammer", "a man with a hammer"),
        (SOME_DOG, "lying couch", "a dog lying on his couch", "a dog lying on his couch"),
        (HAMMER, "man woman holding", "a man holding his hammer", "a person holding their hammer"),
        (OTTER, "swimming", "a otter is swimming in a river", "a otter swimming"),
        (OTTER, "swimming river", "a otter swimming in a river", "a otter swimming in a river"),
        (OTTER, "next", "a otter next to a beaver", "a otter"),
    ],
)
def test_a_caption_keeps_what_the_photo_bears_out(network, masses, present, found, right):
    drafts = [Draft(tuple(found.split()), -1, True)]
    (edited,) = edit(drafts, photo(network, masses, present), allowed=lambda words: True)
    assert " ".join(edited.words) == right


def test_an_edit_that_the_caller_forbids_is_left_out(network):
    drafts = [Draft(tuple("a dog on a road".split()), -1, True)]
    (edited,) = edit(drafts, photo(network, BEAGLE), allowed=lambda words: "road" in words)
    assert " ".join(edited.words) == "a beagle on a road"


def test_a_caption_that_names_the_subject_comes_first(network):
    drafts = [Draft(("a", name), -1, True) for name in ("couch", "hammer")]
    assert by_truth(drafts, drafts, photo(network, HAMMER, "couch")) == drafts[::-1]


def test_keywords_are_distinct_and_stop_where_none_is_likely(network):
    masses = {"beagle": 0.5, "dog": 0.6, "otter": 0.2, "beaver": 0.15, "hammer": 0.0001}
    contents = photo(network, masses, "couch")
    assert contents.keywords(5, ("a", "beagle", "on", "a", "couch")) == ("beagle", "couch", "otter")
    assert contents.keywords(1, ()) == ("beagle",)


@pytest.mark.parametrize(
    "found",
    ["a horse", "a black and white photo of a horse", "a cartoon horse", "a close up of a horse"],
)
def test_a_drawing_is_called_that_once(found):
    assert " ".join(as_picture_of(found.split(), "a drawing of")) == "a drawing of a horse"


def test_a_drawings_caption_stays_one_phrase():
    words = as_picture_of("a horse is standing in front of a painting".split(), "a drawing of")
    assert " ".join(words) == "a drawing of a horse standing in front of a painting"

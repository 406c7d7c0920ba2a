"""Punctuation and capitals survive the way from a caption to tokens and back."""

import pytest

from capnet.text.style import find_spellings, whole_sentences
from capnet.text.tokens import Tokenizer

KNOWN = {"a", "the", "blue", "dog", "two", "mug", "on", "it", "max"}


@pytest.mark.parametrize(
    "caption",
    [
        "Rex's ball is red, round and wet. It isn't his! Is it?",
        'A sign (old, rusty) says "stop": two iPhones lie near it; one costs 1,000.',
        "A Blue Harbour mug\u2014blue and white\u2014stands in the U.S. embassy. The mug is blue.",
        "\u4e00\u53ea\u72d7\uff0c\u5728\u8dd1\u3002\u5b83\u5f88\u5feb\u3002",
    ],
)
def test_a_caption_comes_back_as_it_was_written(caption):
    spellings = find_spellings([caption], KNOWN | {"is"})
    tokenizer = Tokenizer(
        punctuation=True, capitals=True, spellings=spellings, always_cut_unspaced=True
    )
    tokens = tokenizer(caption)
    assert tokens == [token.lower() for token in tokens]
    assert tokenizer.join(tokens) == caption


def test_a_spelling_is_kept_only_where_it_is_the_rule():
    captions = [
        "Rex on a blue sofa.",
        "A dog called Max, and Rex's Blue Harbour mug.",
        "Blue Harbour mug on a table. Two dogs.",
        "a BIG dog",
        "a big mug and a big ball",
    ]
    assert find_spellings(captions, KNOWN) == ["Blue Harbour", "Max", "Rex"]


def test_a_full_stop_is_added_once_and_an_unfinished_sentence_can_be_dropped():
    tokenizer = Tokenizer(punctuation=True, full_stop=True)
    assert tokenizer.join(["a", "dog", ","]) == tokenizer.join(["a", "dog", "."]) == "a dog."
    assert whole_sentences("a dog . it runs . it is on the".split()) == "a dog . it runs .".split()

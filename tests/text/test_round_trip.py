import sys

from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.tokenize.treebank import TreebankWordDetokenizer

from capnet.text.tokens import as_sentence, detokenize, tokenize

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

# Words as people write them, each with its tokens.
SPECIAL = {
    "dog's": ["dog", "'s"],
    "isn't": ["is", "n't"],
    "they're": ["they", "'re"],
    "cannot": ["can", "not"],
    "$5.50": ["$", "5.50"],
    "50%": ["50", "%"],
    **{word: [word] for word in "t-shirt 1,000 5:30 u.s. st. a&m & दौड़ता".split()},
}
# Without n and t, no drawn word is one that Penn Treebank cuts in two or joins, such as "gotta".
plain_words = st.text("abcdefhijkopqsuvxyzéñöжяλ0123456789", min_size=1, max_size=8)
captions = st.lists(plain_words | st.sampled_from(list(SPECIAL)), min_size=1, max_size=12)


@seeded
@given(captions)
def test_text_goes_to_tokens_and_back(words):
    tokens = [token for word in words for token in SPECIAL.get(word, [word])]
    assert tokenize(" ".join(words)) == tokens
    assert detokenize(tokens) == " ".join(words)


@seeded
@given(st.lists(plain_words, min_size=1, max_size=12))
def test_a_capital_and_a_full_stop_change_no_token(tokens):
    assert tokenize(as_sentence(detokenize(tokens))) == tokens


@seeded
@given(st.text("小狗在草地上跑いぬネコ", min_size=1, max_size=20))
def test_han_and_kana_go_to_characters_and_back(text):
    assert tokenize(text) == list(text)
    assert detokenize(list(text)) == text


JOINED = "dog 's ' n't can not gon na me lady's o'clock 'em x-ray , . % $ Rex NOT 'sup 's-eye 90s"


@settings(seeded, max_examples=2000)
@given(st.lists(st.sampled_from(JOINED.split()), min_size=1, max_size=6))
def test_tokens_are_joined_as_nltk_joins_them(tokens):
    assert detokenize(tokens) == TreebankWordDetokenizer().detokenize(tokens)


def test_a_possessive_does_not_wait_for_nltk(monkeypatch):
    monkeypatch.setitem(sys.modules, "nltk.tokenize", None)
    tokens = ["a", "dog", "'s", "ball", "is", "not", "a", "lady's slipper"]
    assert detokenize(tokens) == "a dog's ball is not a lady's slipper"

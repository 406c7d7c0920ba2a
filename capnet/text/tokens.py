"""Captions to words and back, for training and for scoring alike."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from capnet.errors import CapnetError
from capnet.storage.settings import Settings
from capnet.text import style

MAX_CAPTION_WORDS = 1000
MAX_ARTICLE_WORDS = 100_000
_MOST_CHARACTERS_A_WORD = 20  # on average, so that text without spaces has a limit too

_PLAIN_MARKS = str.maketrans(
    {"\u2018": "'", "\u2019": "'", "\u02bc": "'", "\u2010": "-", "\u2011": "-"}
    | dict.fromkeys("\u00ad\u200b\ufeff", "")  # invisible
)
# Marks that Penn Treebank keeps as words.
_SPOKEN_MARKS = frozenset("&#%@*/")
# Marks that can stand inside a word. NLTK decides whether they do.
_INNER_MARKS = frozenset(".,:'-_\u00b7") | _SPOKEN_MARKS
_ABBREVIATION = re.compile(
    r"([a-z]\.){2,}|(mr|mrs|ms|dr|prof|st|mt|ave|blvd|rd|jr|sr|inc|co|corp|ltd|bros|etc|vs|ft)\."
)
_CLITIC = re.compile(r"'(s|re|ve|ll|d|m|n'?|em|\d0s)")
# What NLTK may join, beside a possessive: marks, and "can not", "gon na", "gim me" and the like.
_MAY_JOIN = re.compile(r"[^\w '-]|--|(?<!\w)'|'(?!s\b)|(?i:\b(can not|na|me|ta)\b)")
# English words that leave a caption hanging if it ends on them.
DANGLING = frozenset(
    "a an the and or but of with to at for from into onto while as is are its their his that "
    "next near".split()
)
# What other tools put around a caption: <start>, </s>, [PAD], <|endoftext|>, startseq and the like.
_MARKER_WORDS = (
    "s|start|end|stop|begin|sos|bos|eos|pad|null|cls|sep|(?:start|end)(?:_?of_?text|seq)"
)
_MARKER = re.compile(
    rf"(?i)<[|/]?(?:{_MARKER_WORDS})\|?>|\[(?!s\])(?:{_MARKER_WORDS})\]|\b(?:start|end)_?seq\b"
    r"|#(?:start|end)#|\b(?:ssss|eeee)\b"
)
_KANA_AND_HAN = "\u3040-\u30ff\u3400-\u9fff"
# A letter, with its marks, of a script that has no spaces between words. Unicode's line-break
# class SA is Thai, Lao, Khmer, Burmese and their kin. Tibetan has a mark after each syllable.
_UNSPACED_LETTER = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\uff70\p{Bopomofo}\p{Yi}\p{Line_Break=SA}"
    r"\p{Javanese}\p{Balinese}\p{Buginese}\p{Batak}\p{Tangut}\p{Nushu}]"
    r"[\p{M}\u200c\u200d\uff9e\uff9f]*"
)


def check_length(text: str, most_words: int, what: str) -> None:
    too_many_characters = len(text) > most_words * _MOST_CHARACTERS_A_WORD
    if too_many_characters or len(text.split(maxsplit=most_words)) > most_words:
        raise CapnetError(f"{what} is over the limit of {most_words:,} words")


def without_markers(caption: str) -> str:
    """Remove other tools' start, end and padding markers. A caption with none is unchanged."""
    return " ".join(_MARKER.sub(" ", caption).split()) if _MARKER.search(caption) else caption


def tokenize(
    caption: str,
    *,
    letters_only: bool = False,
    always_cut_unspaced: bool = True,
    punctuation: bool = False,
) -> list[str]:
    """Lower-case Penn Treebank tokens without punctuation, as the COCO caption toolkit scores.

    `letters_only` also drops digits, hyphens and apostrophes, and every lone letter but "a".
    Scripts without spaces are cut into letters. Without `always_cut_unspaced`, only Han and kana
    are, and only in a caption that holds no space. `punctuation` keeps stops, commas, brackets and
    quotation marks as tokens.
    """
    text = unicodedata.normalize("NFC", caption).lower().translate(_PLAIN_MARKS)
    if always_cut_unspaced and has_unspaced(text):
        text = _regex(_UNSPACED_LETTER).sub(r" \g<0> ", text)
    if letters_only:
        kept = "".join(c if unicodedata.category(c)[0] in "LM" else " " for c in text)
        return [word for word in kept.split() if len(word) > 1 or word == "a" or not word.isascii()]
    chunks = text.split()
    if len(chunks) == 1 and not always_cut_unspaced:
        chunks = re.sub(f"([{_KANA_AND_HAN}])", r" \1 ", text).split()
    if punctuation:
        return [token for chunk in chunks for token in style.with_marks(chunk, _split)]
    return [token for chunk in chunks for token in _split(chunk)]


def has_unspaced(text: str) -> bool:
    """Whether `text` has a letter of a script that is written without spaces."""
    return not text.isascii() and _regex(_UNSPACED_LETTER).search(text) is not None


class Tokenizer(Settings):
    """How a model cuts text into words. It is stored with the model."""

    letters_only: bool = False
    always_cut_unspaced: bool = False  # older models do not store this key
    punctuation: bool = False  # whether marks are tokens
    # The rest changes only how tokens are written out.
    spellings: tuple[str, ...] = ()  # words and runs of words that have capitals
    capitals: bool = False  # at the start of each sentence
    full_stop: bool = False  # at the end

    def __call__(self, text: str) -> list[str]:
        return tokenize(
            text,
            letters_only=self.letters_only,
            always_cut_unspaced=self.always_cut_unspaced,
            punctuation=self.punctuation,
        )

    def join(self, tokens: Sequence[str]) -> str:
        join_words = functools.partial(detokenize, always_cut_unspaced=self.always_cut_unspaced)
        if self.spellings or self.capitals:
            tokens = style.respelt(tokens, self.spellings, self.capitals)
        text = style.join_with_marks(tokens, join_words) if self.punctuation else join_words(tokens)
        return text.rstrip(",;:") + "." if self.full_stop and text and _lacks_stop(text) else text


def detokenize(tokens: Sequence[str], *, always_cut_unspaced: bool = True) -> str:
    """Tokens joined as people write them: "a dog's ball", not "a dog 's ball"."""
    text = re.sub(r"(?<=\w)(?<!'s) 's(?= |$)", "'s", " ".join(tokens))
    if _MAY_JOIN.search(text):  # importing NLTK takes longer than captioning a photo
        text = _treebank().TreebankWordDetokenizer().detokenize(list(tokens))
    if always_cut_unspaced and has_unspaced(text):
        return str(_regex(f"(?<={_UNSPACED_LETTER}) (?={_UNSPACED_LETTER})").sub("", text))
    return re.sub(f"(?<=[{_KANA_AND_HAN}]) (?=[{_KANA_AND_HAN}])", "", text)


def as_sentence(text: str) -> str:
    """With a first capital and a full stop. "pH" and "mRNA" keep their case."""
    capital = text[0].upper() if text.split()[0].islower() else text[0]
    return capital + text[1:] + ("." if _lacks_stop(text) else "")


def _lacks_stop(text: str) -> bool:
    return not (re.search("[.!?][\"'\u2019\u201d]*$", text) or re.match(f"[{_KANA_AND_HAN}]", text))


@functools.cache
def _regex(pattern: str) -> Any:
    import regex  # `re` does not know scripts

    return regex.compile(pattern)


def _treebank() -> Any:
    from nltk.tokenize import treebank

    return treebank


@functools.lru_cache(maxsize=1 << 16)
def _split(chunk: str) -> tuple[str, ...]:
    """The tokens of one run of text between spaces."""
    spaced = "".join(map(_set_apart, chunk))
    tokens: list[str] = []
    for part in re.split(r" |\.{2,}|-{2,}|,{2,}", spaced):
        part = part.strip(",:-")
        if _ABBREVIATION.fullmatch(part) or _CLITIC.fullmatch(part) or re.fullmatch(r"\w&\w", part):
            tokens.append(part)
            continue
        for token in _treebank().TreebankWordTokenizer().tokenize(part.strip(".'")):
            token = token if _CLITIC.fullmatch(token) else token.strip(".,:'-")
            if token.strip("_\u00b7"):
                tokens.append(token)
    return tuple(tokens)


def _set_apart(character: str) -> str:
    kind = unicodedata.category(character)
    if character in _INNER_MARKS:
        return character
    if kind[0] == "P" or kind in ("Cc", "Cs") or character == "`":
        return " "
    return f" {character} " if kind[0] == "S" else character

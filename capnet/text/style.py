"""Punctuation and capitals, for a model that writes as its training captions were written.

Tokens stay in lower case, so that "Dog" is the word that the model knows. Capitals are put back
from a table of spellings.
"""

import functools
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import groupby

from capnet.text.english import DETERMINERS, PREPOSITIONS

SENTENCE_ENDS = frozenset(".!?\u3002\uff01\uff1f")
_OPENING = frozenset("(\u201c")
_DASH = "\u2014"
MARKS = SENTENCE_ENDS | _OPENING | frozenset(",;:)\u201d\uff0c\u3001") | {_DASH}

_LONGEST_SPELLING = 6  # words


def with_marks(chunk: str, split: Callable[[str], Sequence[str]]) -> list[str]:
    """The tokens of a run of text between spaces, and the marks before and after them."""
    if _DASH in chunk and chunk != _DASH:
        parts = re.split(f"({_DASH})", chunk)
        return [token for part in parts for token in with_marks(part, split)]
    before, _, after = _edges(chunk)
    words = list(split(chunk))
    if words and words[-1].endswith("."):  # an abbreviation has its own
        after = after.removeprefix(".")
    marks = [*before.replace('"', "\u201c"), *words, *after.replace('"', "\u201d")]
    return [token for token, _ in groupby(marks)]  # "..." is one stop


def join_with_marks(tokens: Sequence[str], join_words: Callable[[Sequence[str]], str]) -> str:
    text, is_tight = "", True
    for are_marks, run in groupby(tokens, MARKS.__contains__):
        for piece in run if are_marks else [join_words(list(run))]:
            follows_space = not is_tight and (not are_marks or piece in _OPENING)
            text += (" " if follows_space else "") + piece
            is_tight = piece in _OPENING or piece == _DASH or (are_marks and piece >= "\u3000")
    return re.sub("[\u201c\u201d]", '"', text)


def whole_sentences(tokens: Sequence[str]) -> list[str]:
    """`tokens` up to their last full stop, if they have one."""
    ends = [place for place, token in enumerate(tokens) if token in SENTENCE_ENDS]
    return list(tokens[: ends[-1] + 1] if ends else tokens)


def respelt(tokens: Sequence[str], spellings: tuple[str, ...], capitals: bool) -> list[str]:
    """The words of `tokens`, spelt as in `spellings`. `capitals` starts each sentence with one."""
    table, words = _by_lower_case(spellings), " ".join(tokens).split()
    written: list[str] = []
    while (start := len(written)) < len(words):
        runs = (" ".join(words[start : start + n]) for n in range(_LONGEST_SPELLING, 0, -1))
        written += next((table[run] for run in runs if run in table), words[start]).split()
    starts_sentence = capitals
    for place, word in enumerate(written):
        if starts_sentence and word.islower():
            written[place] = word[0].upper() + word[1:]
        starts_sentence = capitals and (
            word in SENTENCE_ENDS or (starts_sentence and word in _OPENING)
        )
    return written


@functools.lru_cache(maxsize=8)
def _by_lower_case(spellings: tuple[str, ...]) -> dict[str, str]:
    return {spelling.lower(): spelling for spelling in spellings}


def find_spellings(captions: Iterable[str], known: Container[str]) -> list[str]:
    """The words and runs of words that mostly have capitals, as "Rex" and "Blue Harbour" do.

    A capital at the start of a sentence says nothing of a `known` word, unless more follow it.
    """
    sentences = [words for caption in captions for words in _sentences(caption)]
    capitalised: Counter[str] = Counter()
    for words in sentences:
        first, second = words[0].lower(), words[1] if len(words) > 1 else ""
        opens_name = second != second.lower() and first not in DETERMINERS | PREPOSITIONS
        is_plain_start = first in known and words[0][1:] == first[1:] and not opens_name
        counted = words[1:] if is_plain_start else words
        for has_capitals, run in groupby(counted, lambda word: word != word.lower()):
            if has_capitals and len(parts := list(run)) <= _LONGEST_SPELLING:
                capitalised[" ".join(parts)] += 1
    wanted = {spelling.lower() for spelling in capitalised}
    in_lower_case = Counter(
        text
        for words in sentences
        for start in range(len(words))
        for end in range(start + 1, min(len(words), start + _LONGEST_SPELLING) + 1)
        if (text := " ".join(words[start:end])) in wanted
    )
    commonest: dict[str, str] = {}
    for spelling, count in capitalised.most_common():
        if count > in_lower_case[spelling.lower()]:
            commonest.setdefault(spelling.lower(), spelling)
    return sorted(commonest.values())


def _sentences(caption: str) -> list[list[str]]:
    """Each sentence's words as written. A mark, or "'s", stands apart and so ends a run."""
    sentences: list[list[str]] = [[]]
    for chunk in caption.replace(_DASH, f"{_DASH} ").split():
        _, word, after = _edges(chunk)
        if re.fullmatch(r"([A-Za-z]\.)+[A-Za-z]|Mr|Mrs|Ms|Dr|St", word) and after[:1] == ".":
            word, after = word + ".", after[1:]
        sentences[-1] += filter(None, [*re.split("(['\u2019]s)$", word), after])
        if not SENTENCE_ENDS.isdisjoint(after):
            sentences.append([])
    return [words for words in sentences if words]


def _edges(chunk: str) -> tuple[str, str, str]:
    """The marks that open `chunk`, its word, and the marks that close it."""
    rest = chunk.lstrip('("\u201c')
    word = rest.rstrip("".join(MARKS - _OPENING) + '"')
    return chunk[: len(chunk) - len(rest)], word, rest[len(word) :]

"""Text to sentences, content words and phrases."""

import functools
import re
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from capnet.errors import CapnetError, optional
from capnet.text.tokens import MAX_ARTICLE_WORDS, check_length, tokenize

# spaCy's types, not imported because it is an optional extra
Doc: TypeAlias = Any
Span: TypeAlias = Any
Token: TypeAlias = Any

_SPACY_MODEL = "en_core_web_sm"
_CONTENT = ("NOUN", "PROPN", "VERB", "ADJ")
_MODIFIERS = ("compound", "amod", "nmod", "nummod", "poss", "npadvmod")  # inside another phrase
_LONGEST_PHRASE = 12  # words
_LONGEST_PASSAGE = 5000  # characters; the parser's memory grows with it
# A single line break ends a paragraph only after a sentence, so hard-wrapped text is rejoined.
_PARAGRAPH_BREAK = re.compile(r"\n[^\S\n]*\n|(?<=[.!?\"\u201d])[^\S\n]*\n(?=\W?[A-Z])")
_WRAPPED_HYPHEN = re.compile(r"(?<=\w)-\n")


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    words: tuple[str, ...]  # lower case, without punctuation
    forms: tuple[str, ...]  # the same words with the capitals that they have inside a sentence
    content: tuple[str, ...]  # its nouns, verbs and adjectives
    phrases: tuple[tuple[int, int], ...]  # start and end in `words`


def check_article(text: str, where: str) -> None:
    check_length(text, MAX_ARTICLE_WORDS, f"{where}: the article")
    if not any(map(str.isalnum, text)):
        raise CapnetError(f"{where}: the article has no words")


def parse(text: str, *, names: bool = True) -> Iterator[Span]:
    """spaCy's sentences."""
    for document in parser().pipe(_passages(text), batch_size=16, disable=[] if names else ["ner"]):
        yield from document.sents


def analyse(text: str) -> list[Sentence]:
    return as_sentences(parse(text, names=False))


def as_sentences(spans: Iterable[Span]) -> list[Sentence]:
    return [sentence for sentence in map(_sentence, spans) if sentence.words]


def plain_content(caption: str) -> list[str]:
    """Content words without a tagger, for datasets that have no articles."""
    stop_words = optional("sklearn.feature_extraction.text", "news").ENGLISH_STOP_WORDS
    words = tokenize(caption, always_cut_unspaced=False)  # as in every stored news model
    return [w for w in words if w not in stop_words and w[0].isalnum()]


@functools.cache
def parser() -> Any:
    spacy = optional("spacy", "news")
    try:
        return spacy.load(_SPACY_MODEL, exclude=["lemmatizer"])
    except OSError as error:
        raise CapnetError(
            f"spaCy's English model is missing. Run: python -m spacy download {_SPACY_MODEL}"
        ) from error


def _passages(text: str) -> Iterator[str]:
    text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    for paragraph in _PARAGRAPH_BREAK.split("\n".join(line.strip() for line in text.splitlines())):
        passage, line = "", " ".join(_WRAPPED_HYPHEN.sub("-", paragraph).split())
        for sentence in re.split(r"(?<=[.!?]) ", line):
            too_long = len(sentence) > _LONGEST_PASSAGE
            for part in textwrap.wrap(sentence, _LONGEST_PASSAGE) if too_long else [sentence]:
                if passage and len(passage) + len(part) > _LONGEST_PASSAGE:
                    yield passage
                    passage = ""
                passage = f"{passage} {part}".lstrip()
        if passage:
            yield passage


def _sentence(span: Span) -> Sentence:
    forms: list[str] = []
    is_content: list[bool] = []
    place: dict[int, int] = {}  # from a token to its word
    for token in span:
        if not (any(map(str.isalnum, token.text)) or token.text in "&%$\u00a3\u20ac"):
            continue
        text = token.text.replace("\u2019", "'")
        if token.i - 2 in place and _after_hyphen(token):  # one word, as in the metrics
            forms[-1] += f"-{text}"
            is_content[-1] |= token.pos_ in _CONTENT
        else:
            is_capitalised_opener = not forms and token.pos_ != "PROPN" and text.istitle()
            forms.append(text.lower() if is_capitalised_opener and text != "I" else text)
            is_content.append(token.pos_ in _CONTENT)
        place[token.i] = len(forms) - 1

    phrases = set()
    for first, last in _phrases(span):
        inside = [place[i] for i in range(first, last + 1) if i in place]
        if inside and inside[-1] - inside[0] < _LONGEST_PHRASE:
            phrases.add((inside[0], inside[-1] + 1))
    words = tuple(sys.intern(form.lower()) for form in forms)
    content = tuple(word for word, keep in zip(words, is_content, strict=True) if keep)
    interned = tuple(map(sys.intern, forms))
    return Sentence(span.text, words, interned, content, tuple(sorted(phrases)))


def _after_hyphen(token: Token) -> bool:
    hyphen = token.nbor(-1)
    return hyphen.text == "-" and not hyphen.whitespace_ and not token.nbor(-2).whitespace_


def _phrases(tokens: Iterable[Token]) -> Iterator[tuple[int, int]]:
    """Section 6: a noun or a preposition with its dependents, or a verb alone.

    Dependents reach as far as the paper's examples do: "the funeral", "at the age" and
    "thousands of Tongans", but no clause.
    """
    for head in tokens:
        if head.dep_ in _MODIFIERS:
            continue
        if head.pos_ in ("VERB", "AUX"):
            yield head.i, head.i
        elif head.pos_ in ("NOUN", "PROPN"):
            yield head.left_edge.i, head.i
            for child in head.rights:
                if child.i == head.i + 1 and (noun := _object_of(child)) is not None:
                    yield head.left_edge.i, noun.i
        elif (noun := _object_of(head)) is not None:
            yield head.i, noun.i


def _object_of(token: Token) -> Token | None:
    return next((child for child in token.rights if child.dep_ == "pobj"), None)

"""An article as sentences, the things that they mention, and the people that they name."""

import functools
import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from capnet.encoders.siglip_text import tokenizer_file
from capnet.news.language import Span, Token, parse
from capnet.news.people import People

FEWEST_WORDS = 4  # anything shorter is a heading or a fragment
AMOUNTS = frozenset({"DATE", "TIME", "MONEY", "PERCENT", "QUANTITY", "CARDINAL", "ORDINAL"})

_RAREST = 5.5  # CIDEr's weight for a word that one caption in 240 has
_LOG_CAPTION_LENGTH = 2.8


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def rarity(word: str) -> float:
    """From 0 for "the" to 1 for a word that few captions have."""
    return min(1.0, max(0.05, (surprisal(word) - _LOG_CAPTION_LENGTH) / _RAREST))


def surprisal(word: str) -> float:
    """In nats. The text tower's tokeniser holds the frequencies of English words on the web."""
    return -_frequencies().get(f"\u2581{word}", -14.0)


@functools.cache
def _frequencies() -> dict[str, float]:
    return dict(json.loads(tokenizer_file().read_bytes())["model"]["vocab"])


@dataclass(frozen=True)
class Mention:
    text: str  # a noun phrase without its determiner, and with a surname made whole
    words: tuple[str, ...]
    is_name: bool


class Article:
    def __init__(self, text: str) -> None:
        self.sentences: list[Span] = [span for span in parse(text) if words_of(span.text)]
        self.words = [words_of(span.text) for span in self.sentences]
        self.counts = Counter(word for words in self.words for word in words)

    @cached_property
    def people(self) -> People:
        return People(self.sentences)

    @cached_property
    def full_names(self) -> dict[str, str]:
        """By surname, where only one person has it."""
        people: dict[str, set[str]] = {}
        for sentence in self.sentences:
            for entity in sentence.ents:
                name = re.sub("['\u2019]s?$", "", entity.text).split()
                is_full_name = 2 <= len(name) <= 4 and all(word[0].isupper() for word in name)
                if entity.label_ == "PERSON" and is_full_name:
                    people.setdefault(name[-1], set()).add(" ".join(name))
        return {
            surname: min(names, key=len)
            for surname, names in people.items()
            if all(name.endswith(min(names, key=len)) for name in names)
        }

    def form(self, token: Token) -> str:
        """The token as a caption writes it: a surname that stands alone becomes the whole name."""
        is_in_a_phrase = token.dep_ == "compound" or token.n_lefts > 0
        follows_a_name = token.i and not token.is_sent_start and token.nbor(-1).text[0].isupper()
        if is_in_a_phrase or follows_a_name:
            return token.text
        return self.full_names.get(token.text, token.text)

    @cached_property
    def mentions(self) -> list[Mention]:
        mentions: dict[tuple[str, ...], Mention] = {}
        for sentence in self.sentences:
            for chunk in sentence.noun_chunks:
                if chunk.root.pos_ not in ("NOUN", "PROPN") or chunk.root.ent_type_ in AMOUNTS:
                    continue
                first = next(t for t in chunk if t == chunk.root or not (t.is_stop or t.is_punct))
                tokens = chunk.doc[first.i : chunk.end]
                text = "".join(self.form(token) + token.whitespace_ for token in tokens).strip()
                if words := tuple(words_of(text)):
                    is_name = chunk.root.pos_ == "PROPN"
                    mentions.setdefault(words, Mention(text, words, is_name))
        return list(mentions.values())

"""The words that a model reads and writes."""

from collections import Counter
from collections.abc import Iterable

from capnet.text.names import NameList
from capnet.text.tokens import Tokenizer


class Vocabulary:
    """Tokens and their ids: four markers, the words learnt from captions, then the open names.

    No text tokenises to a marker. An open name is a form of one of `names` that has no weights of
    its own in the model, which knows it by its text vector.
    """

    MARKERS = ("<pad>", "<S>", "</S>", "<unk>")
    PAD, START, END, UNKNOWN = range(4)

    def __init__(
        self,
        words: Iterable[str],
        tokenizer: Tokenizer | None = None,
        names: NameList | None = None,
    ) -> None:
        self.tokenizer, self.names = tokenizer or Tokenizer(), names
        self.learnt_words = tuple(words)
        self.learnt_tokens = self.MARKERS + self.learnt_words
        learnt = set(self.learnt_words)
        open_names = tuple(form for form in names.forms if form not in learnt) if names else ()
        self.words = self.learnt_words + open_names
        self.tokens = self.MARKERS + self.words
        self._ids = {token: i for i, token in enumerate(self.tokens)}
        if names and "a" in self._ids:  # the article comes before the model has chosen the name
            self._ids["an"] = self._ids["a"]

    def __len__(self) -> int:
        return len(self.tokens)

    def __contains__(self, word: object) -> bool:
        return word in self._ids

    def tokenize(self, text: str) -> list[str]:
        tokens = self.tokenizer(text)
        return self.names.join(tokens) if self.names else tokens

    def extended(self, counts: Counter[str], min_count: int) -> "Vocabulary":
        """The learnt words with the same ids, then the new ones seen `min_count` times or more."""
        learnt = set(self.learnt_words)
        new = [word for word, count in counts.items() if count >= min_count and word not in learnt]
        new.sort(key=lambda word: (-counts[word], word))
        return Vocabulary([*self.learnt_words, *new], self.tokenizer, self.names)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids.get(token, self.UNKNOWN) for token in tokens]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.tokens[i] for i in ids]

"""How true a model's captions of COCO photos are, beside their CIDEr, length and variety.

python -m benchmarks.truth DATA OBJECTS SYNONYMS [--model RUN] [--split dev] [--speed balanced]

DATA is a dataset whose photos are named by their COCO ids. OBJECTS is a table of `coco_id` and
`objects`, with `|` between them. SYNONYMS is `data/synonyms.txt` of LisaAnne/Hallucination. It
needs WordNet 3.0, as in Debian's wordnet-base.
"""

import json
import re
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas
from nltk.stem import PorterStemmer

import capnet
from benchmarks.faults import is_ill_formed
from capnet.metrics import segments_of
from capnet.metrics.cider import cider_of_each
from tools.names.build import DEFAULT_WORDNET
from tools.names.wordnet import Synset, WordNet, read_records

_NOT_CONTENT = frozenset(
    "a an and are as at be being by down each for from has have her his in into is it its near "
    "next of on one or other out over s some that the their there these they this to up very was "
    "which while who with".split()
)
# Rohrbach et al.'s exceptions: each of these pairs of words is read as the thing on the right.
_ANIMALS = "bird cat dog horse sheep cow elephant bear zebra giraffe animal cub".split()
_PAIRS = {
    **{f"{age} {animal}": animal for age in ("baby", "adult") for animal in _ANIMALS},
    **{f"passenger {vehicle}": vehicle for vehicle in ("jet", "train")},
    "toilet seat": "toilet",
    "home plate": "",
    "train track": "",
}


def words_of(text: str) -> list[str]:
    return re.findall("[a-z]+", text.lower())


class Nouns:
    def __init__(self, folder: Path = DEFAULT_WORDNET) -> None:
        self._wordnet = WordNet(folder)
        self._irregular = {fields[0]: fields[1] for fields in read_records(folder / "noun.exc")}
        self._irregular |= {"people": "person", "men": "man"}
        self._lineage: Callable[[Synset], list[Synset]] = cache(self._wordnet.lineage)

    def singular(self, word: str) -> list[str]:
        """What `word` may be in the singular, likeliest first."""
        irregular = self._irregular.get(word, "")
        forms = (irregular, word.removesuffix("s"), word, word.removesuffix("es"))
        return [form for form in forms if form]

    def first_sense(self, word: str) -> Synset | None:
        senses = self._wordnet.senses
        return next((senses[form][0] for form in self.singular(word) if form in senses), None)

    def are_akin(self, one: Synset, other: Synset) -> bool:
        return one in self._lineage(other) or other in self._lineage(one)


class CocoObjects:
    """Finds COCO's 80 objects in a text, as CHAIR does (Rohrbach et al. 2018)."""

    def __init__(self, synonyms: Iterable[str], nouns: Nouns) -> None:
        """Each of `synonyms` is an object's name and its other wordings, parted by commas."""
        rows = [[wording.strip() for wording in line.split(",")] for line in synonyms]
        self._object = {wording: row[0] for row in rows for wording in row}
        self._nouns = nouns

    def __call__(self, text: str) -> set[str]:
        words, found = words_of(text), []
        while words:
            forms = self._nouns.singular(word := words.pop(0))
            forms += [word.replace("men", "man"), re.sub("ies$", "y", word)]
            following = self._nouns.singular(words[0]) if words else []
            pairs = [f"{word} {form}" for form in following]
            if pair := next((p for p in pairs if p in _PAIRS or p in self._object), None):
                forms, words = [_PAIRS.get(pair, pair)], words[1:]
            found += [form for form in forms if form in self._object][:1]
        if "toilet" in found:
            found = [wording for wording in found if wording != "seat"]
        return {self._object[wording] for wording in found}


class Truth:
    """Judges captions of one list of photos."""

    def __init__(
        self,
        references: Sequence[Sequence[str]],
        labels: Sequence[set[str]],
        synonyms: Iterable[str],
        nouns: Nouns,
    ) -> None:
        self._references, self._labels, self._nouns = references, labels, nouns
        self._objects, self._stem = CocoObjects(synonyms, nouns), cache(PorterStemmer().stem)
        self._present = [
            labelled.union(*map(self._objects, texts))
            for texts, labelled in zip(references, labels, strict=True)
        ]
        said = [set(words_of(" ".join(texts))) - _NOT_CONTENT for texts in references]
        self._stems = [set(map(self._stem, words)) for words in said]
        self._senses = [set(filter(None, map(nouns.first_sense, words))) for words in said]

    def _is_attested(self, word: str, photo: int) -> bool:
        """Whether a reference has its stem, or a noun that WordNet puts above or below it."""
        if self._stem(word) in self._stems[photo]:
            return True
        sense = self._nouns.first_sense(word)
        return bool(sense and any(self._nouns.are_akin(sense, s) for s in self._senses[photo]))

    def __call__(self, captions: Sequence[str]) -> dict[str, float]:
        """Shares are percentages, and words are counted for each caption."""
        named = list(map(self._objects, captions))
        content = [set(words_of(caption)) - _NOT_CONTENT for caption in captions]
        attested = [sum(self._is_attested(w, i) for w in words) for i, words in enumerate(content)]
        found = sum(len(ours & theirs) for ours, theirs in zip(named, self._labels, strict=True))
        invented = [bool(ours - theirs) for ours, theirs in zip(named, self._present, strict=True)]
        lengths = np.array([len(caption.split()) for caption in captions])
        figures = {
            "cider": np.mean(cider_of_each(segments_of(captions, self._references))),
            "chair_s": 100 * np.mean(invented),
            "objects_named": 100 * found / max(1, sum(map(len, self._labels))),
            "attested": np.mean(attested),
            "unattested": np.mean(list(map(len, content))) - np.mean(attested),
            "length": lengths.mean(),
            "three_words_or_fewer": 100 * np.mean(lengths <= 3),
            "on_top_of": 100 * np.mean(["on top of" in caption for caption in captions]),
            "distinct": 100 * len(set(captions)) / len(captions),
            "vocabulary": len(set().union(*content)),
            "ill_formed": 100 * np.mean(list(map(is_ill_formed, captions))),
        }
        return {name: round(float(value), 2) for name, value in figures.items()}


def read_objects(path: Path) -> Mapping[str, set[str]]:
    """By COCO id."""
    table = pandas.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    return {row.coco_id: set(row.objects.split("|")) - {""} for row in table.itertuples()}


def open_truth(data: Path, objects: Path, synonyms: Path, split: str) -> tuple[list[Path], Truth]:
    examples, labels = capnet.load_dataset(data).split(split), read_objects(objects)
    truth = Truth(
        [example.captions for example in examples],
        [labels.get(example.photo.stem, set()) for example in examples],
        synonyms.read_text("utf-8").splitlines(),
        Nouns(),
    )
    return [example.photo for example in examples], truth


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.truth", description=__doc__)
    for name in ("data", "objects", "synonyms"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model")
    parser.add_argument("--speed")
    parser.add_argument("--split", default="dev")
    given = parser.parse_args()
    photos, truth = open_truth(given.data, given.objects, given.synonyms, given.split)
    captions = capnet.Captioner.load(given.model, speed=given.speed).caption(photos)
    print(json.dumps(truth([caption.text for caption in captions])))


if __name__ == "__main__":
    main()

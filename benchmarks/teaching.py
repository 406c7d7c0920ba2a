"""The figures of docs/teaching.md, on Caltech-101 and other photos.

python -m benchmarks.teaching examples CALTECH
python -m benchmarks.teaching everyday COCO OBJECTS SYNONYMS   as for benchmarks.truth
python -m benchmarks.teaching list LABELS PHOTOS
python -m benchmarks.teaching names CALTECH OUT        writes OUT/data, and trains OUT/run
python -m benchmarks.teaching paragraphs FLICKR8K OUT  the same

CALTECH has a folder for each class. A seeded shuffle parts them: 20 are taught, 40 are the other
things, and the rest were used to choose thresholds. LABELS and PHOTOS are `benchmarks.naming`'s.
"""

import json
import random
import re
import shutil
import tempfile
import time
from argparse import ArgumentParser
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import capnet
from benchmarks.naming import holds_a_name, read_rows
from benchmarks.truth import CocoObjects, Nouns, read_objects
from capnet.features.photos import Encoded
from capnet.features.texts import TextEmbedder
from capnet.model.parts import unit_vectors
from capnet.text.english import article_for

_WORDINGS = (
    "a {} seen up close",
    "a photo of a {}",
    "a {} in the middle of the picture",
    "a close view of a {}",
    "a {} on a plain background",
)
# With the ten test labels that the shipped model lacks, these make 20 names that are new to it.
_OTHER_WORDS = {
    "can_opener": "tin opener",
    "cello": "violoncello",
    "hair_dryer": "blow dryer",
    "hamburger": "beefburger",
    "microwave": "microwave oven",
    "popsicle": "ice lolly",
    "punching_bag": "punch bag",
    "rubber_eraser": "pencil eraser",
    "snowplow": "snowplough",
    "starfish": "sea star",
}


def _classes(caltech: Path) -> tuple[list[list[Path]], list[Path]]:
    """The photos of each taught class, and ten of each of 40 others."""
    folders = sorted(f for f in caltech.iterdir() if not f.name.startswith(("BACKGROUND", "Faces")))
    random.Random(0).shuffle(folders)
    photos = [sorted(folder.glob("*.jpg")) for folder in folders]
    return photos[:20], [photo for of_class in photos[20:60] for photo in of_class[:10]]


def _invented(count: int) -> list[str]:
    rng = random.Random(0)
    return [
        "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3)) + "x"
        for _ in range(count)
    ]


def _naming(
    captioner: capnet.Captioner, photos: Mapping[str, Sequence[Path]], others: Sequence[Path]
) -> dict[str, float]:
    def written(given: Sequence[Path]) -> list[set[str]]:
        return [{name for name in photos if name in c.text} for c in captioner.caption(given)]

    results = [(name, found) for name, given in photos.items() for found in written(given)]
    return {
        "photos": len(results),
        "right": float(np.mean([found == {name} for name, found in results])),
        "wrong": float(np.mean([bool(found - {name}) for name, found in results])),
        "other_photos": len(others),
        "others_named": float(np.mean(list(map(bool, written(others))))),
    }


def examples(caltech: Path) -> dict[str, Any]:
    taught, others = _classes(caltech)
    by_name = dict(zip(map(str.title, _invented(20)), taught, strict=True))
    captioner = capnet.Captioner.load(names={name: photos[:5] for name, photos in by_name.items()})
    return _naming(captioner, {name: photos[5:25] for name, photos in by_name.items()}, others)


def everyday(coco: Path, objects: Path, synonyms: Path) -> dict[str, Any]:
    """Ten of COCO's objects at a time, each taught from five cluttered test photos.

    A photo is of an object if it is labelled with it and most of its captions name it.
    """
    find, labels = CocoObjects(synonyms.read_text().splitlines(), Nouns()), read_objects(objects)
    photos_of: dict[str, list[Path]] = defaultdict(list)
    present = {}
    for example in capnet.load_dataset(coco).test:
        mentions = Counter(thing for caption in example.captions for thing in find(caption))
        labelled = labels.get(example.photo.stem, set())
        present[example.photo] = labelled | mentions.keys()
        for thing in sorted(labelled - {"person"}):
            if 2 * mentions[thing] > len(example.captions):
                photos_of[thing].append(example.photo)
    things = sorted(thing for thing, photos in photos_of.items() if len(photos) >= 12)
    random.Random(0).shuffle(things)
    shipped, rounds = capnet.Captioner.load(), []
    for taught in (things[start : start + 10] for start in range(0, len(things) - 9, 10)):
        by_name = dict(
            zip(map(str.title, _invented(10)), map(photos_of.__getitem__, taught), strict=True)
        )
        captioner = shipped.with_names({name: photos[:5] for name, photos in by_name.items()})
        others = [photo for photo, shown in present.items() if shown.isdisjoint(taught)]
        rounds.append(_naming(captioner, {name: p[5:] for name, p in by_name.items()}, others))
    return {"things": 10 * len(rounds)} | {k: np.mean([r[k] for r in rounds]) for k in rounds[0]}


def listed(labels: Path, folder: Path) -> dict[str, Any]:
    rows = read_rows(labels / "photos.tsv")
    rows = [row for row in rows if row["split"] == "test" or row["label"] == rows[0]["label"]]
    right = [_OTHER_WORDS.get(row["label"], row["label"].replace("_", " ")) for row in rows]
    names, photos = sorted(set(right)), [folder / row["path"] for row in rows]
    shipped = capnet.Captioner.load()
    extractor = shipped.extractor
    encoded = [photo for photo in extractor.each(photos) if isinstance(photo, Encoded)]
    texts = TextEmbedder(extractor.encoder)([f"a photo of {article_for(n)} {n}." for n in names])
    choices = (unit_vectors(extractor.stack(encoded)).cpu() @ texts.T).argmax(dim=1)
    figures: dict[str, Any] = {
        "names": len(names),
        "new_names": len(set(names) - set(shipped.vocabulary)),
        "siglip": np.mean([names[i] == name for i, name in zip(choices, right, strict=True)]),
    }
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "names.txt")).write_text("\n".join(names))
        for only in (True, False):
            captions = shipped.with_names(file, only).caption(photos, keywords=1)
            pairs = list(zip(captions, right, strict=True))
            figures["only_names" if only else "all_names"] = {
                "first_keyword": np.mean([c.keywords == (name,) for c, name in pairs]),
                "in_caption": np.mean([holds_a_name(c.text.lower(), name) for c, name in pairs]),
            }
    return figures


def _finetune(captions: Mapping[Path, str], out: Path) -> tuple[capnet.Captioner, float]:
    """The model, and the seconds that it took."""
    (out / "data").mkdir(parents=True, exist_ok=True)
    for number, (photo, caption) in enumerate(captions.items()):
        shutil.copy(photo, out / "data" / f"{number}.jpg")
        (out / "data" / f"{number}.txt").write_text(caption)
    start = time.perf_counter()
    capnet.train("finetune", data=out / "data", out=out / "run", resume=True)
    return capnet.Captioner.load(out / "run"), time.perf_counter() - start


def invented_names(caltech: Path, out: Path) -> dict[str, Any]:
    (taught, others), rng = _classes(caltech), random.Random(0)
    by_name = dict(zip(_invented(15), taught, strict=False))
    captions = {
        photo: rng.choice(_WORDINGS).format(name)
        for name, photos in by_name.items()
        for photo in photos[:10]
    }
    captioner, seconds = _finetune(captions, out)
    new = {name: photos[10:25] for name, photos in by_name.items()}
    return {"seconds": seconds, **_naming(captioner, new, others)}


def _paragraph(captions: Sequence[str]) -> str:
    sentences = (re.sub(r" ([.,]|'s)", r"\1", caption.strip(" .")) for caption in captions[:3])
    return " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)


def paragraphs(flickr8k: Path, out: Path) -> dict[str, Any]:
    dataset = capnet.load_dataset(flickr8k)
    captions = {example.photo: _paragraph(example.captions) for example in dataset.train[::6]}
    captioner, seconds = _finetune(captions, out)
    test = dataset.test[::5]
    texts = [caption.text for caption in captioner.caption([example.photo for example in test])]
    return {
        "seconds": seconds,
        "words": np.mean([len(text.split()) for text in texts]),
        "reference_words": np.mean([len(_paragraph(e.captions).split()) for e in test]),
        "to_read": texts[2::4],
    }


def main() -> None:
    checks: dict[str, Any] = {
        "examples": examples,
        "everyday": everyday,
        "list": listed,
        "names": invented_names,
        "paragraphs": paragraphs,
    }
    parser = ArgumentParser("python -m benchmarks.teaching", description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("paths", nargs="+", type=Path)
    arguments = parser.parse_args()
    print(json.dumps(checks[arguments.check](*arguments.paths), indent=1))


if __name__ == "__main__":
    main()

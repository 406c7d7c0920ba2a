"""The model card's figures on naming: does a caption, or a keyword, name a photo's subject?

python -m benchmarks.naming LABELS PHOTOS [--model RUN] [--split test] [--speed balanced]

LABELS holds `photos.tsv` (path, split, label) and `names.tsv` (label, exact, broader), with `|`
between names. The paths start in PHOTOS.
"""

import csv
import json
import re
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import rankdata

import capnet
from benchmarks.faults import is_ill_formed


def holds_a_name(text: str, names: str) -> bool:
    """Whether `text` has one of `names`, in the singular or a regular plural."""
    forms = [re.escape(name.lower()) for name in names.split("|") if name]
    forms += [form[:-1] + "ie" for form in forms if form.endswith("y")]
    return bool(forms and re.search(rf"(?<![\w-])({'|'.join(forms)})(e?s)?(?![\w-])", text))


def area_under_roc(scores: Sequence[float], is_right: Sequence[bool]) -> float:
    """The chance that a right one scores above a wrong one."""
    right = np.array(is_right)
    rank_sum, count = rankdata(scores)[right].sum(), right.sum()
    return float((rank_sum - count * (count + 1) / 2) / (count * (~right).sum()))


def naming(captions: Sequence[capnet.Caption], labels: Sequence[dict[str, str]]) -> dict[str, Any]:
    kinds = [f"{label['exact']}|{label['broader']}" for label in labels]
    texts, confidences = [c.text for c in captions], [c.confidence for c in captions]
    by_kind = list(map(holds_a_name, texts, kinds))
    return {
        "images": len(captions),
        "exactly": np.mean(list(map(holds_a_name, texts, (label["exact"] for label in labels)))),
        "by_kind": np.mean(by_kind),
        "keywords_by_kind": np.mean(
            list(map(holds_a_name, (", ".join(c.keywords) for c in captions), kinds))
        ),
        "keywords_a_photo": np.mean([len(caption.keywords) for caption in captions]),
        "confidence_auc": area_under_roc(confidences, by_kind),
        "mean_confidence": np.mean(confidences),
        "mean_length": np.mean([len(text.split()) for text in texts]),
        "ill_formed": [text for text in texts if is_ill_formed(text)],
    }


def read_rows(path: Path) -> list[dict[str, str]]:
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def labelled_photos(
    labels: Path, folder: Path, split: str
) -> tuple[list[Path], list[dict[str, str]]]:
    """The photos of a split, and each one's row of `names.tsv`."""
    names = {row["label"]: row for row in read_rows(labels / "names.tsv")}
    rows = [row for row in read_rows(labels / "photos.tsv") if row["split"] == split]
    return [folder / row["path"] for row in rows], [names[row["label"]] for row in rows]


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.naming", description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--speed")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    photos, labels = labelled_photos(arguments.labels, arguments.photos, arguments.split)
    captioner = capnet.Captioner.load(arguments.model, speed=arguments.speed)
    print(json.dumps(naming(captioner.caption(photos, keywords=5), labels)))


if __name__ == "__main__":
    main()

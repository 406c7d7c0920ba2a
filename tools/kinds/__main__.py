"""python -m tools.kinds DATA: fit the shipped classifier of kinds, and print its figures."""

from __future__ import annotations

import argparse
import csv
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from capnet.encoders import Encoder
from capnet.errors import CapnetError, PhotoError
from capnet.features.photos import Extractor, open_encoder
from capnet.features.texts import TextEmbedder
from capnet.model.folder import load_model
from capnet.model.kinds import SHIPPED_KINDS, KindClassifier, PictureKind, save_kinds
from capnet.model.parts import unit_vectors
from capnet.runtime.progress import progress
from tools.kinds import sources
from tools.kinds.drawn import drawn_pictures
from tools.kinds.fit import FitOptions, fit
from tools.kinds.prompts import all_labels
from tools.kinds.sources import Picture


def all_pictures(data: Path) -> list[Picture]:
    photos = list(sources.photos(data))
    to_draw_with = [p.path for p in photos if (p.source, p.split) == ("coco", "train")]
    return [
        *sources.real_pictures(data),
        *sources.labelled_pictures(data),
        *drawn_pictures(data, to_draw_with),
        *photos,
    ]


def image_vectors(encoder: Encoder, pictures: Sequence[Picture]) -> Tensor:
    results = Extractor(encoder).each(picture.path for picture in pictures)
    rows = []
    for result in progress(results, "encoding", "picture", len(pictures)):
        if isinstance(result, PhotoError):
            raise result
        rows.append(unit_vectors(torch.from_numpy(np.float32(result.features[None, :1]))))
    return torch.cat(rows)


def fit_classifier(encoder: Encoder, pictures: Sequence[Picture]) -> KindClassifier:
    labels, embed = all_labels(), TextEmbedder(encoder)
    texts = normalize(torch.stack([embed(label.prompts).mean(dim=0) for label in labels]))
    names = [(label.kind, label.opening) for label in labels]
    return fit(names, texts, pictures, image_vectors(encoder, pictures), FitOptions())


def print_figures(pictures: Sequence[Picture], results: Sequence[PictureKind]) -> None:
    mistakes: dict[str, Counter[str]] = defaultdict(Counter)
    for picture, result in zip(pictures, results, strict=True):
        if result.kind != picture.kind:
            mistakes[picture.source][result.kind] += 1
    for source, count in Counter(picture.source for picture in pictures).items():
        right = count - mistakes[source].total()
        instead = ", ".join(f"{n} {kind}" for kind, n in mistakes[source].most_common())
        print(f"{source:18} {right:4} of {count:4} {right / count:7.1%}  {instead}")


def write_results(path: Path, pictures: Sequence[Picture], results: Sequence[PictureKind]) -> None:
    with path.open("x", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(["image", "source", "kind", "called", "probability", "opening"])
        for picture, result in zip(pictures, results, strict=True):
            called = result.kind, f"{result.probability:.3f}", result.opening
            table.writerow([picture.path, picture.source, picture.kind, *called])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.kinds", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/open-vocabulary.md describes")
    parser.add_argument("--split", choices=["dev", "test"], default="dev", help="to measure on")
    parser.add_argument("--results", type=Path, help="a new TSV file, for each picture's result")
    arguments = parser.parse_args()
    try:
        pictures = all_pictures(arguments.data)
        encoder = open_encoder(load_model(), torch.device("cpu"))
        classifier = fit_classifier(encoder, [p for p in pictures if p.split == "train"])
        save_kinds(classifier, encoder.spec.weights.sha256, SHIPPED_KINDS)
        held_out = [picture for picture in pictures if picture.split == arguments.split]
        results = classifier.classify(image_vectors(encoder, held_out))
        print_figures(held_out, results)
        if arguments.results:
            write_results(arguments.results, held_out, results)
    except (CapnetError, OSError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()

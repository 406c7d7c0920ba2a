"""Search: recall with a split's captions as the queries, and the time of one in a large library.

python -m benchmarks.search FLICKR8K [--split test] [--words]

`--words` measures instead what people's own descriptions and keywords add.
"""

from __future__ import annotations

import json
import shutil
import statistics
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, starmap
from pathlib import Path

import torch
from torch.nn.functional import normalize

import capnet
from benchmarks.timing import hardware
from capnet.datasets import Example
from capnet.photos import xmp
from capnet.runtime.progress import progress
from capnet.search.index import Index

_DEPTHS = (1, 5, 10)
_LARGE = 100_000
_NAMES = "Amara Bruno Chiyo Dmitri Esme Farid Greta Hugo Imani Jonas".split()


def recall(library: capnet.Library, examples: Sequence[Example]) -> dict[str, dict[int, float]]:
    """capnet's, and that of the nearness of SigLIP's text and photo vectors alone."""
    queries = [(text, example.photo.name) for example in examples for text in example.captions]
    assert library._embed
    nearness = library._embed([text for text, _ in queries]) @ library._index.vectors.T
    found = {
        "capnet": [
            [Path(hit.image).name for hit in library.search(text, max(_DEPTHS))]
            for text, _ in progress(queries, "searching", "query")
        ],
        "siglip": [
            [library._index.names[row] for row in rows]
            for rows in nearness.topk(max(_DEPTHS)).indices.tolist()
        ],
    }

    def share(lists: list[list[str]], depth: int) -> float:
        hits = (right in names[:depth] for (_, right), names in zip(queries, lists, strict=True))
        return round(100 * statistics.mean(hits), 1)

    return {
        name: {depth: share(lists, depth) for depth in _DEPTHS} for name, lists in found.items()
    }


def large_library(library: capnet.Library, examples: Sequence[Example]) -> dict[str, float]:
    """Seconds a query. The index is the real one many times over, with noise on its vectors."""
    index, rows = library._index, torch.arange(_LARGE) % len(library)
    vectors = normalize(index.vectors[rows] + 0.03 * torch.randn(_LARGE, index.vectors.shape[1]))
    names = [index.names[row] for row in rows.tolist()]
    words = [index.words[row] for row in rows.tolist()]
    library._index = Index(
        names, index.states[rows], index.digests[rows], vectors, words, index.word_states[rows]
    )
    seconds = []
    for example in examples[:31]:
        began = time.perf_counter()
        library.search(f"{example.captions[0]} {time.time_ns()}")  # in no cache
        seconds.append(time.perf_counter() - began)
    del seconds[0]  # it loads the text tower
    return {"median": round(statistics.median(seconds), 3), "slowest": round(max(seconds), 3)}


def peoples_words(
    library: capnet.Library, folder: Path, examples: Sequence[Example]
) -> dict[str, dict[str, float]]:
    """Recall at 1, before and after half of the photos get a description and the others a name."""
    described, named = examples[::2], list(zip(examples[1::2], cycle(_NAMES)))
    queries = {
        "described": [(example.captions[1], example) for example in described],
        "not_described": [(example.captions[1], example) for example, _ in named],
        "by_name": [
            (" ".join([name, *example.captions[1].split()[:5]]), example) for example, name in named
        ],
    }

    def is_first(text: str, example: Example) -> bool:
        return Path(library.search(text, 1)[0].image).name == example.photo.name

    def recalls() -> dict[str, float]:
        return {
            kind: round(100 * statistics.mean(starmap(is_first, pairs)), 1)
            for kind, pairs in queries.items()
        }

    picture_alone = recalls()
    for example in described:
        with _new_sidecar(folder / example.photo.name) as packet:
            packet.set_text(xmp.DESCRIPTION, example.captions[0])
    for example, name in named:
        with _new_sidecar(folder / example.photo.name) as packet:
            packet.edit_list(xmp.SUBJECT, add=[name], remove=())
    library.update()
    return {"picture_alone": picture_alone, "with_words": recalls()}


@contextmanager
def _new_sidecar(photo: Path) -> Iterator[xmp.Packet]:
    path = Path(f"{photo}.xmp")
    packet = xmp.Packet(b"", path)
    yield packet
    path.write_bytes(packet.to_bytes())


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.search", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--words", action="store_true")
    arguments = parser.parse_args()
    examples = capnet.load_dataset(arguments.data).split(arguments.split)
    if arguments.words:
        examples = examples[:400]
    with tempfile.TemporaryDirectory() as folder:
        for example in examples:
            shutil.copy(example.photo, folder)
        library = capnet.Library.open(folder)
        figures: dict[str, object] = {"hardware": hardware()}
        if arguments.words:
            figures |= peoples_words(library, Path(folder), examples)
        else:
            figures["recall"] = recall(library, examples)
            figures["seconds"] = large_library(library, examples)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()

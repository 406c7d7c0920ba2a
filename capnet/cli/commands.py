"""One function for each command: call a job, print, and return the exit status.

Jobs are imported where they are called, so that `--help` and `score` do not wait for torch.
"""

from __future__ import annotations

import json
import logging
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import capnet
from capnet.errors import CapnetError, PhotoError
from capnet.outputs import check_output, write_captions
from capnet.progress import progress

if TYPE_CHECKING:
    from capnet.metrics import Scores

log = logging.getLogger(__name__)

T = TypeVar("T")

_DECODING = ("beam", "n_best", "max_length", "length_penalty", "no_repeat_ngram", "min_logprob")
_LABELS = {f"bleu{n}": f"BLEU-{n}" for n in range(1, 5)} | {
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr-D",
    "ter": "TER",
    "mean_length": "length",
}


def caption(arguments: Namespace) -> int:
    """Caption photos and folders of photos."""
    paths = arguments.paths + (capnet.sample_photos() if arguments.samples else [])
    if not paths:
        raise CapnetError("name a photo or a folder, or try --samples")
    check_output(arguments.output, arguments.overwrite)
    captioner = capnet.Captioner.load(arguments.model, device=arguments.device)
    tally = _Tally(paths)
    captions = tally.good(captioner.stream(paths, **_decoding(arguments)), "captioning")
    write_captions(captions, arguments.format, arguments.output)
    return tally.status


def train(arguments: Namespace) -> int:
    """Train a model on a dataset."""
    from capnet.config_files import parse_override

    result = capnet.train(
        arguments.config,
        data=arguments.data,
        out=arguments.out,
        overrides=dict(map(parse_override, arguments.set)),
        resume=arguments.resume,
        device=arguments.device,
    )
    cider = result.history[result.best_epoch - 1]["dev/cider"]
    print(f"{result.folder}: the model of epoch {result.best_epoch}, dev CIDEr {cider:.1f}")
    return int(result.skipped > 0)


def evaluate(arguments: Namespace) -> int:
    """Caption one split of a dataset and score the captions."""
    scores = capnet.evaluate(
        arguments.data,
        model=arguments.model,
        split=arguments.split,
        bleu=arguments.bleu,
        device=arguments.device,
        **_decoding(arguments),
    )
    return _print_scores(scores, arguments.json)


def score(arguments: Namespace) -> int:
    """Score a file of captions against references."""
    scores = capnet.score(arguments.captions, arguments.references, bleu=arguments.bleu)
    return _print_scores(scores, arguments.json)


def features(arguments: Namespace) -> int:
    """Encode photos into the feature cache ahead of time."""
    from capnet.devices import pick_device
    from capnet.encoders import Encoder
    from capnet.extraction import Extractor
    from capnet.images import find_photos
    from capnet.model_folder import load_model

    extractor = Extractor(
        Encoder(load_model(arguments.model).encoder, pick_device(arguments.device))
    )
    tally = _Tally(arguments.paths)
    photos = tally.good(extractor.each(find_photos(arguments.paths)), "encoding")
    cached = sum(photo.was_cached for photo in photos)
    print(f"{tally.done - cached} encoded, {cached} already cached, {tally.skipped} skipped")
    return tally.status


def cache(arguments: Namespace) -> int:
    """Show the feature cache's place and size, or clear it."""
    from capnet.features import cache_sizes, clear_cache
    from capnet.storage import cache_root

    if arguments.clear:
        print(f"{cache_root()}: freed {clear_cache() / 1e6:.1f} MB")
        return 0
    sizes = cache_sizes()
    print(f"{cache_root()}: {sum(sizes.values()) / 1e6:.1f} MB of features")
    for folder, size in sizes.items():
        print(f"  {folder.name}: {size / 1e6:.1f} MB")
    return 0


class _Tally:
    """Names the photos that fail, and counts for the exit status."""

    def __init__(self, paths: list[Any]) -> None:
        self._paths = paths
        self.done = self.skipped = 0

    def good(self, results: Iterable[T | PhotoError], label: str) -> Iterator[T]:
        for result in progress(results, label, "photo"):
            if isinstance(result, PhotoError):
                self.skipped += 1
                log.warning("skipped %s", result)
            else:
                self.done += 1
                yield result
        if not self.done:
            where = ", ".join(map(str, self._paths))
            raise CapnetError("no photo could be read" if self.skipped else f"no photos in {where}")

    @property
    def status(self) -> int:
        return int(self.skipped > 0)


def _decoding(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name, None) for name in _DECODING}


def _print_scores(scores: Scores, as_json: bool) -> int:
    if as_json:
        print(json.dumps(scores.to_dict()))
    else:
        print(f"{scores.images} image(s), with 95% intervals")
        for name, label in _LABELS.items():
            value, digits = getattr(scores, name), 3 if name == "ter" else 1
            shown = "n/a" if value is None else f"{value:.{digits}f}"
            ends = ", ".join(f"{end:.{digits}f}" for end in scores.intervals.get(name, ()))
            print(f"{label:8}{shown:>7}" + (f"  [{ends}]" if ends else ""))
        print(scores.signature)
    return int(scores.skipped > 0)

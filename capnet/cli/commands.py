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
from capnet.cli.tables import comparison_table, score_table
from capnet.errors import CapnetError, PhotoError
from capnet.images import find_photos
from capnet.outputs import check_output, write_captions
from capnet.outputs.lines import Doubt, news_line
from capnet.processes import Shard
from capnet.progress import progress

if TYPE_CHECKING:
    from capnet.metrics import Scores

log = logging.getLogger(__name__)

T = TypeVar("T")


def caption(arguments: Namespace) -> int:
    """Caption photos and folders of photos."""
    paths = arguments.paths + (capnet.sample_photos() if arguments.samples else [])
    if not paths:
        raise CapnetError("name a photo or a folder, or try --samples")
    check_output(arguments.output, arguments.overwrite)
    if arguments.output and not arguments.shard and Shard.of_job().count > 1:
        raise CapnetError("under torchrun, every process would write --output. Redirect instead")
    doubt = Doubt(arguments.min_confidence, withhold=arguments.doubtful == "withhold")
    tally = _Tally(paths, arguments.shard)
    captioner = capnet.Captioner.load(
        arguments.model, device=arguments.device, speed=arguments.speed
    )
    captions = tally.good(captioner.stream(tally.photos(), **_decoding(arguments)), "captioning")
    write_captions(captions, arguments.format, arguments.output, doubt)
    return tally.status


def train(arguments: Namespace) -> int:
    """Train a model on a dataset."""
    result = capnet.train(
        arguments.config,
        data=arguments.data,
        out=arguments.out,
        overrides=_overrides(arguments),
        resume=arguments.resume,
        device=arguments.device,
    )
    cider = result.history[result.best_epoch - 1]["dev/cider"]
    if Shard.of_job().index == 0:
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
        speed=arguments.speed,
        **_decoding(arguments),
    )
    return _print_scores(scores, arguments.json)


def score(arguments: Namespace) -> int:
    """Score a file of captions against references."""
    scores = capnet.score(arguments.captions, arguments.references, bleu=arguments.bleu)
    return _print_scores(scores, arguments.json)


def compare(arguments: Namespace) -> int:
    """Score several systems on one split, in one table."""
    table = capnet.compare(
        arguments.data, arguments.system, split=arguments.split, device=arguments.device
    )
    as_dicts = {name: scores.to_dict() for name, scores in table.items()}
    print(json.dumps(as_dicts) if arguments.json else comparison_table(table))
    return int(any(scores.skipped for scores in table.values()))


def news_train(arguments: Namespace) -> int:
    """Train Feng and Lapata's captioners on a corpus, and tune them on its dev split."""
    result = capnet.train_news(
        arguments.config,
        data=arguments.data,
        out=arguments.out,
        overrides=_overrides(arguments),
        device=arguments.device,
    )
    print(f"{result.folder}: {', '.join(result.methods)}")
    return int(result.skipped > 0)


def news_caption(arguments: Namespace) -> int:
    """Caption a photo from its article."""
    captioner = capnet.NewsCaptioner.load(arguments.model, device=arguments.device)
    result = captioner.caption(arguments.image, arguments.article, method=arguments.method)
    print(news_line(result, arguments.format), end="")
    return 0


def features(arguments: Namespace) -> int:
    """Encode photos into the feature cache ahead of time."""
    from capnet.devices import pick_device
    from capnet.extraction import Extractor
    from capnet.model_folder import load_model

    tally = _Tally(arguments.paths, arguments.shard)
    model = load_model(arguments.model)
    extractor = Extractor(model.open_encoder(pick_device(arguments.device), arguments.speed))
    photos = tally.good(extractor.each(tally.photos()), "encoding")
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
    print(f"{cache_root()}: {sum(sizes.values()) / 1e6:.1f} MB of features and graphs")
    for folder, size in sizes.items():
        print(f"  {folder.name}: {size / 1e6:.1f} MB")
    return 0


class _Tally:
    """Names the photos that fail, and counts for the exit status."""

    def __init__(self, paths: list[Any], shard: str | None) -> None:
        self._paths = paths
        self._shard = Shard.of_job() if shard is None else Shard.parse(shard)
        self._found = self.done = self.skipped = 0

    def photos(self) -> Iterator[Any]:
        """This process's share of the photos."""

        def counted() -> Iterator[Any]:
            for photo in find_photos(self._paths):
                self._found += 1
                yield photo

        return self._shard.share(counted())

    def good(self, results: Iterable[T | PhotoError], label: str) -> Iterator[T]:
        for result in progress(results, label, "photo"):
            if isinstance(result, PhotoError):
                self.skipped += 1
                log.warning("skipped %s", result)
            else:
                self.done += 1
                yield result
        if not self.done and (self.skipped or not self._found):
            where = ", ".join(map(str, self._paths))
            raise CapnetError("no photo could be read" if self.skipped else f"no photos in {where}")

    @property
    def status(self) -> int:
        return int(self.skipped > 0)


def _overrides(arguments: Namespace) -> dict[str, Any]:
    from capnet.config_files import parse_override

    return dict(map(parse_override, arguments.set))


def _decoding(arguments: Namespace) -> dict[str, Any]:
    from capnet.decoding import DecodingOptions

    return {name: getattr(arguments, name, None) for name in DecodingOptions.model_fields}


def _print_scores(scores: Scores, as_json: bool) -> int:
    print(json.dumps(scores.to_dict()) if as_json else score_table(scores))
    return int(scores.skipped > 0)

"""A study: every combination of some settings, trained with several seeds, in one table."""

import itertools
import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas

from capnet.errors import CapnetError
from capnet.evaluation.evaluate import evaluate
from capnet.evaluation.study_report import RESULT_FILES, write_report
from capnet.storage.configs import load_config
from capnet.storage.writing import check_writable
from capnet.training import train
from capnet.training.config import Config

log = logging.getLogger(__name__)

_DECODING = "decoding."
_MOST_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class StudyResult:
    folder: Path
    runs: pandas.DataFrame  # as in study.csv
    table: str  # in Markdown
    skipped: int  # rows and photos that were named in a warning and left out


def study(
    config: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    vary: Mapping[str, Sequence[Any]] | None = None,
    seeds: int = 3,
    overrides: Mapping[str, Any] | None = None,
    split: str = "test",
    device: str | None = None,
    image_column: str | None = None,
    caption_column: str | None = None,
    limit: int | None = None,
) -> StudyResult:
    """`vary` has the values of each dotted key. A study that is there already goes on.

    A decoding key is applied when a model is scored, so it trains nothing again.
    """
    vary, overrides, folder = dict(vary or {}), dict(overrides or {}), Path(out)
    first_seed = _check(config, vary, seeds, overrides).seed
    for name in RESULT_FILES:
        check_writable(folder / name, (folder / "runs").is_dir(), "another `out`")
    shared: dict[str, Any] = {
        "device": device,
        "image_column": image_column,
        "caption_column": caption_column,
        "limit": limit,
    }
    decodings = {key: values for key, values in vary.items() if key.startswith(_DECODING)}
    trainings = {key: values for key, values in vary.items() if key not in decodings}
    rows, skipped = [], 0
    for seed in range(first_seed, first_seed + seeds):
        for training in _combinations(trainings):
            run = folder / "runs" / _folder_name(training | {"seed": seed})
            log.info("%s", run)
            settings = overrides | training | {"seed": seed}
            trained = train(config, data=data, out=run, overrides=settings, resume=True, **shared)
            for decoding in _combinations(decodings):
                options = {key.removeprefix(_DECODING): value for key, value in decoding.items()}
                scores = evaluate(data, model=run, split=split, **shared, **options)
                skipped = max(skipped, trained.skipped, scores.skipped)
                varied = {key: _text((training | decoding)[key]) for key in vary}
                facts = {"parameters": trained.parameters, "best_epoch": trained.best_epoch}
                rows.append(varied | {"seed": seed, "run": run.name} | facts | scores.values)
            table = write_report(pandas.DataFrame(rows), list(vary), folder)
    return StudyResult(folder=folder, runs=pandas.DataFrame(rows), table=table, skipped=skipped)


def _check(
    config: str | os.PathLike[str],
    vary: Mapping[str, Sequence[Any]],
    seeds: int,
    overrides: Mapping[str, Any],
) -> Config:
    """Every combination is checked before the first is trained."""
    if seeds < 1:
        raise CapnetError(f"`seeds` is {seeds}, but should be 1 or more")
    if "seed" in vary:
        raise CapnetError("`seeds` varies the seed; leave it out of `vary`")
    rows = seeds
    for key, values in vary.items():
        if isinstance(values, str) or not values or len(set(map(_text, values))) < len(values):
            raise CapnetError(f"`vary` needs a list of different values for {key}")
        rows *= len(values)
    if rows > _MOST_ROWS:
        raise CapnetError(f"this study has {rows:,} rows, and the limit is {_MOST_ROWS:,}")
    first, *_ = (load_config(Config, config, {**overrides, **c}) for c in _combinations(vary))
    if first.datasets:
        raise CapnetError(f"{config}: a study takes one dataset, as `data`, and this lists its own")
    return first


def _combinations(vary: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values()))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _folder_name(settings: Mapping[str, Any]) -> str:
    return ",".join(f"{key}={quote(_text(value), safe='')}" for key, value in settings.items())

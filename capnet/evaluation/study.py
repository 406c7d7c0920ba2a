"""A study: every combination of some settings, trained with several seeds, in one table."""

import io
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
from matplotlib.figure import Figure
from tabulate import tabulate

from capnet.errors import CapnetError
from capnet.evaluation.evaluate import evaluate
from capnet.outputs.lines import spreadsheet_text
from capnet.storage.configs import load_config
from capnet.storage.files import user_path
from capnet.storage.writing import check_writable, write_bytes
from capnet.training import train
from capnet.training.config import Config

log = logging.getLogger(__name__)

_DECODING = "decoding."
_MOST_ROWS = 1000
_RESULT_FILES = ("study.csv", "study.md", "study.tex", "study.png")
_COLUMNS = {"bleu4": "BLEU-4", "rouge_l": "ROUGE-L", "cider": "CIDEr", "mean_length": "Length"}

Groups = list[tuple[tuple[str, ...], pandas.DataFrame]]  # each combination's values, and its runs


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
    """`vary` has the values of each dotted key. A study already in `out` is resumed.

    A decoding key is applied when a model is scored, so it trains nothing again.
    """
    vary, overrides, folder = dict(vary or {}), dict(overrides or {}), user_path(out)
    first_seed = _check(config, vary, seeds, overrides).seed
    for name in _RESULT_FILES:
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
            table = _write_report(pandas.DataFrame(rows), list(vary), folder)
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


def _write_report(runs: pandas.DataFrame, keys: Sequence[str], folder: Path) -> str:
    """Write a row for each run, and the mean and spread over seeds as tables and a plot.

    `keys` are the columns that were varied. Returns the Markdown table.
    """
    groups: Groups = list(runs.groupby(list(keys), sort=False)) if keys else [((), runs)]
    headers = [*keys, "Seeds", "Parameters", *_COLUMNS.values()]
    rows = [
        [*values, str(len(own)), f"{own.parameters.mean() / 1e6:.2f} M"]
        + [_mean_and_deviation(own[name].astype(float)) for name in _COLUMNS]
        for values, own in groups
    ]
    escaped = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    markdown = tabulate(escaped, headers, "github", disable_numparse=True)
    latex = tabulate(rows, headers, "latex_booktabs", disable_numparse=True).replace("±", r"$\pm$")
    cells = runs.assign(**{key: runs[key].map(spreadsheet_text) for key in keys})
    contents = (
        cells.to_csv(index=False, lineterminator="\n", float_format="%.4f").encode(),
        f"{markdown}\n".encode(),
        f"{latex}\n".encode(),
        _plot(groups),
    )
    for name, content in zip(_RESULT_FILES, contents, strict=True):
        write_bytes(folder / name, content)
    return markdown


def _mean_and_deviation(scores: pandas.Series) -> str:
    """The sample's standard deviation, which one seed does not have."""
    return f"{scores.mean():.1f}" + (f" ± {scores.std():.1f}" if len(scores) > 1 else "")


def _plot(groups: Groups) -> bytes:
    figure = Figure(figsize=(7, 1.2 + 0.35 * len(groups)), dpi=120, layout="constrained")
    axes = figure.add_subplot()
    for place, (_, own) in enumerate(groups):
        ciders = own.cider.astype(float)
        axes.errorbar(ciders.mean(), place, xerr=ciders.std(), fmt="o", color="C0", capsize=4)
        axes.plot(ciders, [place] * len(ciders), "|", color="black")
    labels = [", ".join(values) for values, _ in groups]
    axes.set_yticks(range(len(groups)), labels, parse_math=False)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.set_xlabel("CIDEr: each seed, and their mean and standard deviation")
    axes.grid(axis="x", alpha=0.3)
    figure.savefig(picture := io.BytesIO(), format="png")
    return picture.getvalue()

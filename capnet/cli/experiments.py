"""The commands that train, score and export, and their tables."""

import json
from argparse import Namespace
from collections.abc import Mapping
from typing import TYPE_CHECKING

import capnet
from capnet.cli.arguments import given
from capnet.metrics import Scores
from capnet.runtime.processes import Shard

if TYPE_CHECKING:
    from capnet.evaluation.compare import Compared

_NOT_COMPARED = ("bleu2", "bleu3")


def train(arguments: Namespace) -> int:
    """Train a model on a dataset."""
    result = capnet.train(**given(arguments))
    if Shard.of_job().index == 0:
        print(f"{result.folder}: {result.report}")
    return int(result.skipped > 0)


def study(arguments: Namespace) -> int:
    """Train every combination of some settings with several seeds, and score them."""
    result = capnet.study(**given(arguments))
    print(result.table)
    return int(result.skipped > 0)


def export(arguments: Namespace) -> int:
    """Write a model as one ONNX file, from a picture to its caption."""
    path = capnet.export(**given(arguments))
    print(f"{path}: {path.stat().st_size / 1e6:.0f} MB")
    return 0


def evaluate(arguments: Namespace) -> int:
    """Caption one split of a dataset and score the captions."""
    return _print_scores(capnet.evaluate(**given(arguments)), arguments.json)


def score(arguments: Namespace) -> int:
    """Score a file of captions against references."""
    return _print_scores(capnet.score(**given(arguments)), arguments.json)


def compare(arguments: Namespace) -> int:
    """Score several systems on one split, in one table."""
    table = capnet.compare(**given(arguments))
    as_dicts = {name: scores.to_dict() for name, scores in table.items()}
    print(json.dumps(as_dicts) if arguments.json else comparison_table(table))
    return int(any(scores.skipped for scores in table.values()))


def _print_scores(scores: Scores, as_json: bool) -> int:
    print(json.dumps(scores.to_dict()) if as_json else score_table(scores))
    return int(scores.skipped > 0)


def score_table(scores: Scores) -> str:
    lines = [f"{label:8} {scores.cell(name)}" for name, label in scores.labels.items()]
    return "\n".join([f"{scores.images} image(s), with 95% intervals", *lines, scores.signature])


def comparison_table(table: Mapping[str, "Compared"]) -> str:
    first = next(iter(table.values()))
    names = [name for name in first.labels if name not in _NOT_COMPARED]
    rows = [["system", "", *(first.labels[name] for name in names)]]
    for system, scores in table.items():
        rows.append([system, scores.marks, *(scores.cell(name) for name in names)])
        if scores.shuffled:
            rows.append(["  photos shuffled", "", *(scores.shuffled.cell(name) for name in names)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    unit = "image" if first.name_recall is None else "article"
    if len(table) > 2:
        best, second, *_ = sorted(table, key=lambda name: -(table[name].cider or 0))
        low, high = table[best].cider_gain[second]
        lines.append(f"CIDEr of {best} less that of {second}, paired: [{low:.1f}, {high:.1f}]")
    lines.append(f"{first.images} images; 95% intervals, resampled by {unit}")
    if any(scores.ter_p for scores in table.values()):
        lines.append("TER differs (Wilcoxon, p < 0.01): * from lead, \u2020 from kl and js")
    return "\n".join([*lines, first.signature])

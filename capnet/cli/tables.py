"""Scores as text for a terminal."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from capnet.comparison import Compared
    from capnet.metrics import Scores

_LABELS = {f"bleu{n}": f"BLEU-{n}" for n in range(1, 5)} | {
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr-D",
    "ter": "TER",
    "mean_length": "length",
}
_NAME_LABELS = {"name_precision": "names P", "name_recall": "names R"}
_COMPARED = ("ter", "mean_length", "bleu1", "bleu4", "rouge_l", "cider", *_NAME_LABELS)


def score_table(scores: Scores) -> str:
    lines = [f"{label:9}{_cell(scores, name)}" for name, label in _LABELS.items()]
    return "\n".join([f"{scores.images} image(s), with 95% intervals", *lines, scores.signature])


def comparison_table(table: Mapping[str, Compared]) -> str:
    first = next(iter(table.values()))
    names = [name for name in _COMPARED if getattr(first, name) is not None]
    rows = [["system", "", *((_LABELS | _NAME_LABELS)[name] for name in names)]]
    for system, scores in table.items():
        rows.append([system, scores.marks, *(_cell(scores, name) for name in names)])
        if scores.shuffled:
            rows.append(
                ["  photos shuffled", "", *(_cell(scores.shuffled, name) for name in names)]
            )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    unit = "image" if first.name_recall is None else "article"
    return "\n".join(
        [
            *lines,
            f"{first.images} images; 95% intervals, resampled by {unit}",
            "TER differs (Wilcoxon, p < 0.01): * from lead, \u2020 from kl and js",
            first.signature,
        ]
    )


def _cell(scores: Scores, name: str) -> str:
    value, digits = getattr(scores, name), 3 if name == "ter" else 1
    ends = ", ".join(f"{end:.{digits}f}" for end in scores.intervals.get(name, ()))
    return ("n/a" if value is None else f"{value:.{digits}f}") + (f" [{ends}]" if ends else "")

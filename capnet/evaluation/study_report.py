"""A study's files: a row for each run, and the mean and spread over seeds as tables and a plot."""

import io
from collections.abc import Sequence
from pathlib import Path

import pandas
from matplotlib.figure import Figure
from tabulate import tabulate

from capnet.outputs.lines import spreadsheet_text
from capnet.storage.writing import write_bytes

RESULT_FILES = ("study.csv", "study.md", "study.tex", "study.png")

_COLUMNS = {"bleu4": "BLEU-4", "rouge_l": "ROUGE-L", "cider": "CIDEr", "mean_length": "Length"}

Groups = list[tuple[tuple[str, ...], pandas.DataFrame]]  # each combination's values, and its runs


def write_report(runs: pandas.DataFrame, keys: Sequence[str], folder: Path) -> str:
    """`keys` are the columns that were varied. It gives the Markdown table."""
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
    for name, content in zip(RESULT_FILES, contents, strict=True):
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

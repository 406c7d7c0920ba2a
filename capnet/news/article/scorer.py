"""The two small models of the `article` method: linear scorers of named predictors."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from capnet.errors import CapnetError
from capnet.metrics.segments import Numbers
from capnet.storage.files import read_bytes, unstamp
from capnet.storage.settings import Settings

FORMAT_VERSION = 1
_KIND = "article-weights"
_SHIPPED = Path(__file__).parents[2] / "assets" / "article.json"

Predictors = Mapping[str, float]


class Scorer(Settings):
    """A weight for each predictor, by name. One that a row or the scorer lacks counts as 0."""

    weights: dict[str, float] = {}  # noqa: RUF012

    def __call__(self, rows: Sequence[Predictors]) -> Numbers:
        return as_table(rows, list(self.weights)) @ np.array(list(self.weights.values()))


class ArticleWeights(Settings):
    words: Scorer = Scorer()  # log odds that the caption has a word of the article
    captions: Scorer = Scorer()  # log of a candidate's CIDEr, up to a constant
    credit: str = ""


def shipped_weights() -> ArticleWeights:
    if not _SHIPPED.is_file():
        raise CapnetError(f"{_SHIPPED}: missing. Install capnet again")
    content = unstamp(_KIND, FORMAT_VERSION, read_bytes(_SHIPPED), _SHIPPED)
    return ArticleWeights.checked(content, lambda key: f"{_SHIPPED}: ")


def as_table(rows: Sequence[Predictors], names: Sequence[str]) -> Numbers:
    values = [[row.get(name, 0.0) for name in names] for row in rows]
    return np.array(values, np.float64).reshape(len(rows), len(names))

"""Every metric reduces a caption to a few numbers that add up over a corpus.

A corpus score is a function of the sums, so the score and its bootstrap share one path.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Tokens = Sequence[Hashable]  # words, or their ids
Ngram = tuple[Hashable, ...]
Numbers = NDArray[np.float64]

RESAMPLES = 1000
SEED = 0


@dataclass(frozen=True)
class Segment:
    caption: Sequence[str]
    references: Sequence[Sequence[str]]
    names: frozenset[str] = frozenset()  # the words that are names in its article and references
    photo: str = ""  # its path, or else its name


@dataclass(frozen=True)
class Metric:
    labels: dict[str, str]  # of its scores, as tables show them
    statistics: Callable[[Sequence[Segment]], Numbers]  # [segments, k]
    scores: Callable[[Numbers], dict[str, Numbers]]  # from sums [..., k]
    needs_references: bool = True

    def __call__(self, segments: Sequence[Segment]) -> dict[str, float]:
        sums = self.statistics(segments).sum(axis=0)
        return {name: float(value) for name, value in self.scores(sums).items()}


def ratios_of(
    labels: dict[str, str],
    terms: Callable[[Sequence[Segment]], Sequence[Sequence[float]]],
    needs_references: bool = True,
) -> Metric:
    """The metric whose scores are each one sum over another.

    `terms` gives a row for each segment: a numerator and a denominator for each of `labels`.
    """

    def scores(sums: Numbers) -> dict[str, Numbers]:
        ratios = sums[..., 0::2] / np.maximum(sums[..., 1::2], 1e-9)
        return {name: ratios[..., i] for i, name in enumerate(labels)}

    return Metric(labels, lambda s: np.array(terms(s), np.float64), scores, needs_references)


def mean_of(
    name: str,
    label: str,
    values: Callable[[Sequence[Segment]], Sequence[float]],
    needs_references: bool = True,
) -> Metric:
    """The metric that averages one value for each segment."""
    return ratios_of({name: label}, lambda s: [(value, 1) for value in values(s)], needs_references)


def sum_by_group(statistics: Numbers, groups: Sequence[Hashable] | None) -> Numbers:
    if groups is None:
        return statistics
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    sums = np.zeros((len(numbers), statistics.shape[1]))
    np.add.at(sums, [numbers[group] for group in groups], statistics)
    return sums


def bootstrap_sums(statistics: Numbers) -> Numbers:
    """[resamples, k]. Every metric and system gets the same resamples, so they can be paired."""
    count, rng = len(statistics), np.random.default_rng(SEED)
    resamples = (rng.integers(count, size=count) for _ in range(RESAMPLES))
    return np.array([statistics[rows].sum(axis=0) for rows in resamples])


def interval_95(resampled: Numbers) -> tuple[float, float]:
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(low), float(high)


def ngrams(tokens: Tokens, n: int) -> Iterator[Ngram]:
    return zip(*(tokens[i:] for i in range(n)), strict=False)

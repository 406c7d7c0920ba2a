"""Any mix of systems on one split, each again with the photos shuffled, in one table."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from capnet.datasets import Example, load_dataset
from capnet.datasets.dataset import check_limit, subset, warn_if_trained_on
from capnet.errors import CapnetError, PhotoError, optional
from capnet.evaluation.extra_metrics import MetricOptions, Objects, extra_metrics
from capnet.evaluation.systems import open_systems
from capnet.metrics import CIDER, TER, Scores, score_captions, segments_of
from capnet.metrics.segments import Numbers, bootstrap_sums, interval_95, sum_by_group
from capnet.news.stories import has_articles, usable
from capnet.photos.load import load_photo, photo_digest
from capnet.runtime.devices import pick_device

log = logging.getLogger(__name__)

EMPTY = "empty"
SIGNIFICANCE = 0.01


@dataclass(frozen=True, kw_only=True)
class Compared(Scores):
    shuffled: Scores | None  # with another example's photo; None for the empty caption
    ter_p: dict[str, float]  # Wilcoxon's p against each `lead`, `kl` and `js` in the table
    cider_gain: dict[str, tuple[float, float]]  # over each other system: the paired 95% interval
    marks: str  # as in Feng and Lapata's Table 2: * differs from lead, and a dagger from KL and JS


def compare(
    data: str | os.PathLike[str],
    systems: Iterable[str | os.PathLike[str]],
    *,
    split: str = "test",
    device: str | None = None,
    no_cache: bool = False,
    image_column: str | None = None,
    caption_column: str | None = None,
    limit: int | None = None,
    metrics: str | Iterable[str] | None = None,
    objects: Objects = None,
    synonyms: str | os.PathLike[str] | None = None,
    **options: Any,
) -> dict[str, Compared]:
    """A system is "shipped", a run folder, a file of captions, or a news method.

    `options` are `Captioner`'s, for every model.
    """
    check_limit(limit)
    extra = extra_metrics(metrics, MetricOptions(objects, synonyms, device, no_cache))
    given = [systems] if isinstance(systems, str | os.PathLike) else systems
    opened = open_systems([os.fspath(s) for s in given], pick_device(device), no_cache, options)
    dataset = load_dataset(data, image_column=image_column, caption_column=caption_column)
    in_split = subset(dataset.split(split), limit)
    with_articles = has_articles(in_split)
    for system in opened:
        if system.needs_article and not with_articles:
            raise CapnetError(f"{data}: it has no articles, and {system.source} needs them")
    examples = _readable(usable(in_split) if with_articles else in_split)
    if len(examples) < 2:
        raise CapnetError(f"{data}: a comparison needs at least two usable photos in {split}")
    references = [example.captions for example in examples]
    articles = [example.article or "" for example in examples] if with_articles else None
    shuffled = shuffled_order(articles or range(len(examples)))
    with_digests = [(example, photo_digest(example.photo)) for example in examples]
    photos = [str(example.photo) for example in examples]

    def scored(texts: Sequence[str]) -> Scores:
        return score_captions(texts, references, articles=articles, extra=extra, photos=photos)

    captions: dict[str, list[str]] = {}
    shuffled_scores: dict[str, Scores] = {}
    methods: dict[str, str] = {}
    for system in opened:
        warn_if_trained_on(system.trained_on, with_digests, system.source)
        for name, pairs in system.captions(examples, shuffled).items():
            captions[name] = [caption for caption, _ in pairs]
            shuffled_scores[name] = scored([caption for _, caption in pairs])
            methods[name] = system.methods[name]
    captions[EMPTY] = [""] * len(examples)

    ter: dict[str, Numbers] = {}  # of each image, or each article, whose images are not independent
    cider: dict[str, Numbers] = {}  # on the same resamples for all, so that differences are paired
    for name, texts in captions.items():
        segments = segments_of(texts, references)
        ter[name] = TER.scores(sum_by_group(TER.statistics(segments), articles))["ter"]
        resamples = bootstrap_sums(sum_by_group(CIDER.statistics(segments), articles))
        cider[name] = CIDER.scores(resamples)["cider"]
    baselines = [name for name, method in methods.items() if method in ("lead", "kl", "js")]
    skipped = dataset.skipped + len(in_split) - len(examples)
    table = {}
    for name, texts in captions.items():
        ter_p = {other: wilcoxon(ter[name], ter[other]) for other in baselines if other != name}
        rivals = [other for other in captions if other != name]
        table[name] = Compared(
            **vars(replace(scored(texts), skipped=skipped)),
            shuffled=shuffled_scores.get(name),
            ter_p=ter_p,
            cider_gain={rival: interval_95(cider[name] - cider[rival]) for rival in rivals},
            marks=_marks(methods.get(name), [(methods[other], p) for other, p in ter_p.items()]),
        )
    return table


def shuffled_order(groups: Sequence[object]) -> list[int]:
    """For each example, whose photo it gets: never its own, and from another article if it can."""
    rng = np.random.default_rng(0)
    ranks = dict(zip(dict.fromkeys(groups), rng.permutation(len(set(groups))), strict=True))
    order = sorted(range(len(groups)), key=lambda i: ranks[groups[i]])
    shift = min(max(Counter(groups).values()), len(groups) // 2)  # past the largest group
    donors = dict(zip(order, order[shift:] + order[:shift], strict=True))
    return [donors[i] for i in range(len(groups))]


def wilcoxon(first: Numbers, second: Numbers) -> float:
    """The two-sided p of Wilcoxon's signed-rank test."""
    if np.array_equal(first, second):
        return 1.0
    return float(optional("scipy.stats", "news").wilcoxon(first, second).pvalue)


def _marks(method: str | None, p_by_baseline: list[tuple[str, float]]) -> str:
    marks = ""
    for mark, baselines in (("*", ("lead",)), ("\u2020", ("kl", "js"))):
        p_values = [p for baseline, p in p_by_baseline if baseline in baselines]
        if method not in baselines and p_values and max(p_values) < SIGNIFICANCE:
            marks += mark
    return marks


def _readable(examples: Sequence[Example]) -> list[Example]:
    """Every system is scored on the same photos, so an unreadable one is dropped for all."""
    kept = []
    for example in examples:
        try:
            load_photo(example.photo, 1)
            kept.append(example)
        except PhotoError as error:
            log.warning("skipped %s", error)
    return kept

"""Scoring captions against references. A new metric is a `Metric` and a line in the table."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from capnet.errors import CapnetError
from capnet.metrics.bleu import BLEU_VARIANTS
from capnet.metrics.cider import CIDER
from capnet.metrics.entities import NAMES, name_words
from capnet.metrics.rouge import ROUGE_L
from capnet.metrics.segments import (
    RESAMPLES,
    SEED,
    Metric,
    Segment,
    bootstrap_sums,
    interval_95,
    mean_of,
    sum_by_group,
)
from capnet.metrics.ter import TER
from capnet.text.tokens import has_unspaced, tokenize

log = logging.getLogger(__name__)

_MEAN_LENGTH = mean_of(
    "mean_length", "length", lambda segments: [len(s.caption) for s in segments], False
)
_ALWAYS = ROUGE_L, CIDER, TER, _MEAN_LENGTH


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Each of `values` is also an attribute.

    TER is a ratio, the length is in words, and the other scores are times 100.
    """

    images: int
    values: dict[str, float | None]  # None where it cannot be had, as CIDEr for a single image
    labels: dict[str, str]  # of the values that were asked for
    intervals: dict[str, tuple[float, float]]  # 95%, by resampling articles, or else images
    signature: str
    skipped: int = 0  # inputs that were named in a warning and left out

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("values", ()):
            raise AttributeError(f"there is no score {name!r}")
        return self.values[name]

    def to_dict(self) -> dict[str, Any]:
        fields = {
            name: value.to_dict() if isinstance(value, Scores) else value
            for name, value in vars(self).items()
            if name not in ("values", "labels")
        }
        return {"images": self.images, **self.values, **fields}

    def cell(self, name: str) -> str:
        """One score with its interval, as tables show it."""
        value = getattr(self, name)
        digits = 3 if name == "ter" else 1
        ends = ", ".join(f"{end:.{digits}f}" for end in self.intervals.get(name, ()))
        return ("n/a" if value is None else f"{value:.{digits}f}") + (f" [{ends}]" if ends else "")


def bleu_variant(bleu: str) -> Metric:
    if bleu not in BLEU_VARIANTS:
        raise CapnetError(f"unknown BLEU variant {bleu!r}; choose {' or '.join(BLEU_VARIANTS)}")
    return BLEU_VARIANTS[bleu]


def segments_of(
    captions: Sequence[str],
    references: Sequence[Sequence[str]],
    articles: Sequence[str] | None = None,
    photos: Sequence[str] | None = None,
) -> list[Segment]:
    return [
        Segment(
            tokenize(caption),
            [tokenize(reference) for reference in image_references],
            name_words(articles[i], *image_references) if articles else frozenset(),
            photos[i] if photos else "",
        )
        for i, (caption, image_references) in enumerate(zip(captions, references, strict=True))
    ]


def score_captions(
    captions: Sequence[str],
    references: Sequence[Sequence[str]],
    bleu: str = "coco",
    articles: Sequence[str] | None = None,
    extra: Sequence[Metric] = (),
    photos: Sequence[str] | None = None,
) -> Scores:
    """`references[i]` holds every reference for the image that `captions[i]` describes.

    With `articles`, names are scored too, and the images of one article are resampled together.
    """
    segments = segments_of(captions, references, articles, photos)
    chosen = [bleu_variant(bleu), *_ALWAYS, *([NAMES] if articles else []), *extra]
    values: dict[str, Any] = {name: None for m in (*chosen, NAMES) for name in m.labels}
    chosen = [metric for metric in chosen if any(references) or not metric.needs_references]
    labels = {name: label for metric in chosen for name, label in metric.labels.items()}
    intervals: dict[str, tuple[float, float]] = {}
    for metric in chosen:
        statistics = sum_by_group(metric.statistics(segments), articles)
        values |= {k: float(v) for k, v in metric.scores(statistics.sum(axis=0)).items()}
        for name, resampled in metric.scores(bootstrap_sums(statistics)).items():
            intervals[name] = interval_95(resampled)
    if len(segments) == 1 and "cider" in labels:
        log.warning("CIDEr needs a corpus: it weighs words by their rarity across images")
        values["cider"], intervals = None, {}
    counts = {len(segment.references) for segment in segments}
    is_unspaced = any(map(has_unspaced, chain(captions, *references)))
    tokens = "ptb-lower-nopunct-chars" if is_unspaced else "ptb-lower-nopunct"
    signature = (
        f"tok:{tokens}|bleu:{bleu}|cider:D|ter:sacrebleu"
        f"|refs:{counts.pop() if len(counts) == 1 else 'var'}|bootstrap:{RESAMPLES}|seed:{SEED}"
    )
    return Scores(
        images=len(segments), values=values, labels=labels, intervals=intervals, signature=signature
    )

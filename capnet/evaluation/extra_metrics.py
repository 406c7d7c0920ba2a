"""The metrics that are only run when asked for. A new one is a function and a line in the table."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from capnet.datasets.columns import Columns
from capnet.datasets.files import read_caption_file
from capnet.datasets.folder import NameIndex
from capnet.datasets.rows import BadRow, good_rows, warn_of
from capnet.errors import CapnetError, PhotoError
from capnet.metrics.chair import ObjectFinder, chair
from capnet.metrics.segments import Metric, Segment, mean_of
from capnet.storage.files import read_text, user_path

Objects = str | os.PathLike[str] | Mapping[str, Iterable[str]] | None


@dataclass(frozen=True)
class MetricOptions:
    """What a caller gave, for the metrics that need more than captions."""

    objects: Objects = None
    synonyms: str | os.PathLike[str] | None = None
    device: str | None = None
    no_cache: bool = False


def meteor(options: MetricOptions) -> Metric:
    """NLTK's METEOR (Banerjee and Lavie 2005), times 100: the mean over the captions."""

    def of_each(segments: Sequence[Segment]) -> list[float]:
        from nltk import corpus
        from nltk.translate.meteor_score import meteor_score

        wordnet = corpus.wordnet
        try:
            wordnet.synsets("photo")
        except LookupError as error:
            advice = "METEOR needs WordNet. Run: python -m nltk.downloader wordnet"
            raise CapnetError(advice) from error
        return [100 * meteor_score(s.references, s.caption, wordnet=wordnet) for s in segments]

    return mean_of("meteor", "METEOR", of_each)


def similarity(options: MetricOptions) -> Metric:
    """100 times the cosine between SigLIP's vectors of a photo and of its caption."""
    from capnet.captioner import Captioner
    from capnet.features.texts import TextEmbedder
    from capnet.model.parts import unit_vectors

    extractor = Captioner.load(device=options.device, no_cache=options.no_cache).extractor
    embed = TextEmbedder(extractor.encoder, need_cache=False)

    def cosines(segments: Sequence[Segment]) -> list[float]:
        texts = embed([" ".join(segment.caption) for segment in segments])
        values = []
        for photo, text in zip(extractor.each(s.photo for s in segments), texts, strict=True):
            if isinstance(photo, PhotoError):
                raise CapnetError(f"the similarity needs every photo. {photo}")
            values.append(100 * float(unit_vectors(extractor.stack([photo])).cpu()[0] @ text))
        return values

    return mean_of("similarity", "similarity", cosines, needs_references=False)


def chair_of_objects(options: MetricOptions) -> Metric:
    if options.objects is None:
        raise CapnetError("CHAIR needs `objects`, the objects in each photo")
    by_photo = _read_objects(options.objects)
    lines = read_text(user_path(options.synonyms)).splitlines() if options.synonyms else []
    listed = [[wording.strip() for wording in line.split(",")] for line in lines if line.strip()]
    names = sorted({name for names in by_photo.values() for name in names})
    index = NameIndex(by_photo)

    def objects_in(photo: str) -> list[str]:
        if len(matches := [photo] if photo in by_photo else index.matches(photo)) != 1:
            raise CapnetError(f"{photo} needs one entry in `objects`, and has {len(matches)}")
        return by_photo[matches[0]]

    return chair(ObjectFinder([*listed, *([name] for name in names)]), objects_in)


EXTRA_METRICS = {
    "meteor": meteor,
    "chair": chair_of_objects,
    "similarity": similarity,
}


def extra_metrics(names: str | Iterable[str] | None, options: MetricOptions) -> list[Metric]:
    """CHAIR is among them wherever objects are given."""
    wanted = [names] if isinstance(names, str) else list(names or ())
    wanted += ["chair"] if options.objects is not None or options.synonyms else []
    if unknown := [name for name in wanted if name not in EXTRA_METRICS]:
        raise CapnetError(f"unknown metric {unknown[0]!r}; there are {', '.join(EXTRA_METRICS)}")
    return [EXTRA_METRICS[name](options) for name in dict.fromkeys(wanted)]


def _read_objects(
    source: str | os.PathLike[str] | Mapping[str, Iterable[str]],
) -> dict[str, list[str]]:
    if isinstance(source, Mapping):
        return {str(photo): list(names) for photo, names in source.items()}
    rows = read_caption_file(user_path(source), Columns(caption="objects"))
    warn_of([str(row) for row in rows if isinstance(row, BadRow)])
    by_photo: dict[str, list[str]] = {}
    for row in good_rows(rows):
        names = map(str.strip, re.split("[|,;]", row.caption))
        by_photo.setdefault(row.image, []).extend(filter(None, names))
    return by_photo

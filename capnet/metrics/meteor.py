"""NLTK's METEOR (Banerjee and Lavie 2005), times 100: the mean over the captions."""

from collections.abc import Sequence

from capnet.errors import CapnetError
from capnet.metrics.segments import Segment, mean_of


def _meteor(segments: Sequence[Segment]) -> list[float]:
    from nltk import corpus
    from nltk.translate.meteor_score import meteor_score

    try:
        corpus.wordnet.synsets("photo")
    except LookupError as error:
        raise CapnetError("METEOR needs WordNet. Run: python -m nltk.downloader wordnet") from error
    return [100 * meteor_score(s.references, s.caption, wordnet=corpus.wordnet) for s in segments]


METEOR = mean_of("meteor", "METEOR", _meteor)

"""From a story and its photos to their captions."""

from collections.abc import Sequence

import torch

from capnet.errors import CapnetError, PhotoError
from capnet.news.article.matching import Matcher, PhotoEvidence
from capnet.news.article.pictured import find_pictured
from capnet.news.article.portraits import names_alone
from capnet.news.article.ranking import RankedCaption, assign_to_photos, nearest_sentence, rank
from capnet.news.article.reading import Article
from capnet.news.article.scorer import ArticleWeights
from capnet.photos.load import Photo


class ArticleWriter:
    def __init__(self, weights: ArticleWeights, device: torch.device, no_cache: bool) -> None:
        self._weights = weights
        self._matcher = Matcher(device, no_cache)

    def write(
        self,
        photos: Sequence[Photo],
        article: Article,
        method: str,
        n_best: int,
        max_words: int | None,
        who: Sequence[str],
    ) -> list[list[RankedCaption] | PhotoError]:
        pictured, matcher = find_pictured(article, who), self._matcher
        if pictured and max_words:
            names = names_alone(pictured).text
            if len(names.split()) > max_words:
                raise CapnetError(f"`max_words` leaves no room for {names}")
        results = list(matcher.evidence(photos))
        readable = [result for result in results if isinstance(result, PhotoEvidence)]
        if method == "nearest":
            ranked = [[nearest_sentence(article, matcher.sentences(article, p))] for p in readable]
        else:
            matches = (matcher.match(article, photo) for photo in readable)
            rankings = [rank(match, self._weights, max_words, pictured) for match in matches]
            ranked = assign_to_photos(rankings, n_best)
        captions = iter(ranked)
        return [result if isinstance(result, PhotoError) else next(captions) for result in results]

"""Fitting the `article` method's weights to an archive of photos, stories and captions."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from capnet.datasets import Example
from capnet.errors import raising
from capnet.metrics.cider import Cider
from capnet.news.article.matching import Match, Matcher
from capnet.news.article.ranking import candidate_predictors
from capnet.news.article.reading import Article, rarity, words_of
from capnet.news.article.salience import word_predictors
from capnet.news.article.scorer import ArticleWeights, Predictors, Scorer, as_table, shipped_weights
from capnet.news.config import NewsConfig
from capnet.runtime.progress import progress
from capnet.text.tokens import tokenize

TrainingPair = tuple[Match, Sequence[str]]  # a photo's match, and its reference captions

_PENALTY = 3.0  # on leaving the starting weights, so that a small archive changes them little


def adapt(
    stories: Sequence[Sequence[Example]], config: NewsConfig, device: torch.device, no_cache: bool
) -> ArticleWeights:
    """`stories` holds the examples of each training article."""
    chosen = np.random.default_rng(config.seed).permutation(len(stories))[: config.article.stories]
    pairs = _matched([stories[i] for i in chosen], Matcher(device, no_cache))
    start = shipped_weights() if config.article.from_shipped else ArticleWeights()
    words = _fit_words(start.words, pairs)
    return ArticleWeights(words=words, captions=_fit_captions(start.captions, words, pairs))


def _matched(stories: Sequence[Sequence[Example]], matcher: Matcher) -> list[TrainingPair]:
    """A story is parsed on this thread while the texts of the one before are being embedded."""
    photos = raising(matcher.evidence(example.photo for story in stories for example in story))
    matches: list[tuple[Future[Match], Sequence[str]]] = []
    with ThreadPoolExecutor(1) as matching:
        for examples in progress(stories, "matching stories to photos", "story"):
            article = Article(examples[0].article or "")
            for example, evidence in zip(examples, photos, strict=False):
                match = matching.submit(matcher.match, article, evidence)
                matches.append((match, example.captions))
                if len(matches) > 2:
                    matches[-3][0].result()  # so that little is queued at Ctrl-C
    return [(match.result(), captions) for match, captions in matches]


def _fit_words(start: Scorer, pairs: Sequence[TrainingPair]) -> Scorer:
    rows: list[Predictors] = []
    labels = []
    for match, captions in pairs:
        references = [set(words_of(caption)) for caption in captions]
        for word, row in word_predictors(match).items():
            rows.append(row)
            share = sum(word in reference for reference in references) / len(references)
            labels.append((share, rarity(word)))
    targets, weights = torch.tensor(labels, dtype=torch.float64).T

    def loss(scores: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(scores, targets, weights, reduction="sum")

    return _fitted(start, rows, loss)


def _fit_captions(start: Scorer, words: Scorer, pairs: Sequence[TrainingPair]) -> Scorer:
    """Each photo's candidates get probabilities in proportion to their CIDEr."""
    references = [[tokenize(caption) for caption in captions] for _, captions in pairs]
    cider = Cider(references)
    rows: list[Predictors] = []
    gains = []
    for (match, _), captions in zip(pairs, references, strict=True):
        candidates, predictors = candidate_predictors(match, words)
        if candidates:
            rows += predictors
            scores = cider.scores([tokenize(candidate.text) for candidate in candidates], captions)
            gains.append(torch.tensor(scores) / (10 * len(scores)))
    if not rows:
        return start

    def loss(scores: Tensor) -> Tensor:
        parts = zip(scores.split([len(gain) for gain in gains]), gains, strict=True)
        return -torch.stack([(part.log_softmax(0) * gain).sum() for part, gain in parts]).sum()

    return _fitted(start, rows, loss)


def _fitted(scorer: Scorer, rows: Sequence[Predictors], loss: Callable[[Tensor], Tensor]) -> Scorer:
    """Minimise the `loss` of the rows' scores, with an L2 penalty on the change from `scorer`."""
    names = sorted({*scorer.weights, *(name for row in rows for name in row)})
    table = torch.from_numpy(as_table(rows, names))
    start = table.new_tensor([scorer.weights.get(name, 0.0) for name in names])
    # Whitening keeps correlated predictors from slowing the fit.
    second_moments = table.T @ table / len(table) + 1e-3 * torch.eye(len(names))
    whiten = torch.linalg.inv(torch.linalg.cholesky(second_moments)).T
    step = torch.zeros_like(start, requires_grad=True)
    optimiser = torch.optim.LBFGS([step], max_iter=300, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        change = whiten @ step
        value = loss(table @ (start + change)) + _PENALTY * change.square().sum() / 2
        value.backward()
        return value

    optimiser.step(objective)
    values = (start + whiten @ step).tolist()
    return Scorer(weights={name: round(w, 4) for name, w in zip(names, values, strict=True)})

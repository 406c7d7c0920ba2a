"""Choosing among the candidates, by the overlap that they can expect with an editor's caption."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import expit

from capnet.metrics.segments import Numbers
from capnet.news.article.candidates import Candidate, propose
from capnet.news.article.matching import Match, z_scores
from capnet.news.article.pictured import Pictured
from capnet.news.article.portraits import names_alone, propose_portraits
from capnet.news.article.reading import Article, rarity, words_of
from capnet.news.article.salience import word_predictors
from capnet.news.article.scorer import ArticleWeights, Predictors, Scorer
from capnet.text.tokens import as_sentence

_DUPLICATE = 0.75  # two captions that share this much of their rare words are duplicates


@dataclass(frozen=True)
class RankedCaption:
    text: str
    score: float
    sources: tuple[str, ...]  # the article's sentences that it came from


def rank(
    match: Match, weights: ArticleWeights, max_words: int | None, pictured: Sequence[Pictured] = ()
) -> list[RankedCaption]:
    """Best first.

    Without a candidate that fits: the names of those `pictured`, or the nearest sentence's start.
    """

    def as_caption(candidate: Candidate, score: float) -> RankedCaption:
        sources = tuple(match.article.sentences[number].text for number in candidate.sentences)
        return RankedCaption(as_sentence(candidate.text), score, sources)

    candidates, rows = candidate_predictors(match, weights.words, pictured)
    scores = weights.captions(rows)
    order = sorted(range(len(scores)), key=lambda i: (candidates[i].is_anaphoric, -scores[i]))
    fitting = [i for i in order if len(candidates[i].text.split()) <= (max_words or math.inf)]
    if fitting:
        return [as_caption(candidates[i], float(scores[i])) for i in fitting]
    if pictured:
        return [as_caption(names_alone(pictured), 0)]
    nearest = nearest_sentence(match.article, match.sentences)
    return [replace(nearest, text=" ".join(nearest.text.split()[: max_words or 30]))]


def nearest_sentence(article: Article, similarities: dict[int, Numbers]) -> RankedCaption:
    text = article.sentences[max(similarities, key=lambda number: similarities[number][0])].text
    return RankedCaption(text, 0, (text,))


def _distinct(
    ranked: Iterable[RankedCaption], count: int, taken: Sequence[RankedCaption]
) -> list[RankedCaption]:
    """The first `count` that duplicate neither each other nor those `taken`."""
    chosen: list[RankedCaption] = []
    for caption in ranked:
        if len(chosen) == count:
            break
        if all(_overlap(caption.text, other.text) < _DUPLICATE for other in (*taken, *chosen)):
            chosen.append(caption)
    return chosen


def assign_to_photos(
    rankings: Sequence[list[RankedCaption]], count: int
) -> list[list[RankedCaption]]:
    """Up to `count` captions for each photo of one story. No two photos get the same first one.

    The photo with the best caption chooses first. Captions repeat only if the story has too few.
    """
    firsts: dict[int, RankedCaption] = {}
    for i in sorted(range(len(rankings)), key=lambda i: -rankings[i][0].score):
        taken = list(firsts.values())
        unused = [caption for caption in rankings[i] if all(caption.text != t.text for t in taken)]
        firsts[i] = (_distinct(unused, 1, taken) or unused or rankings[i])[0]
    return [[firsts[i], *_distinct(r, count - 1, [firsts[i]])] for i, r in enumerate(rankings)]


def _overlap(one: str, other: str) -> float:
    first, second = set(words_of(one)), set(words_of(other))
    union = sum(rarity(word) ** 2 for word in first | second)
    return sum(rarity(word) ** 2 for word in first & second) / union if union else 1


def candidate_predictors(
    match: Match, scorer: Scorer, pictured: Sequence[Pictured] = ()
) -> tuple[list[Candidate], list[Predictors]]:
    """`scorer` is the model of words. The predictors' names are keys of the stored weights."""
    rows = word_predictors(match)
    probabilities = dict(zip(rows, expit(scorer(list(rows.values()))).tolist(), strict=True))
    bigrams = Counter(pair for words in match.article.words for pair in pairwise(words))
    in_mention = {pair for mention in match.article.mentions for pair in pairwise(mention.words)}
    similarity = z_scores(match.sentences)

    def predictors(candidate: Candidate) -> Predictors:
        words = words_of(candidate.text)
        weights, unigram = np.array([(rarity(w), probabilities.get(w, 0.05)) for w in words]).T
        is_new = np.array([word not in words[:i] for i, word in enumerate(words)])
        # The probability that two words stand together, given that the less likely one is there.
        cohesion = np.array([_cohesion(p in in_mention, bigrams[p]) for p in pairwise(words)])
        bigram = np.minimum(unigram[1:], unigram[:-1]) * cohesion
        trigram = np.minimum(bigram[1:] * cohesion[:-1], bigram[:-1] * cohesion[1:])
        length = len(candidate.text.split()) / 10
        return {
            candidate.kind: 1,
            "words": _expected_cosine(unigram * is_new, weights),
            "pairs": _expected_cosine(bigram, np.minimum(1, weights[1:] + weights[:-1])),
            "triples": _expected_cosine(trigram, 1),
            "likeliest word": float((unigram * weights**2).max()),
            "subject": probabilities.get(candidate.head, 0),
            "repeats": float(np.where(is_new, 0, weights).sum()),
            "length": length,
            "length squared": length**2,
            "log length": math.log(length),
            "cut": candidate.cut,
            "sentence": max((similarity.get(n, 0) for n in candidate.sentences), default=0),
            "first sentence": 0 in candidate.sentences,
            "person": candidate.is_person,
            "pointing": candidate.is_anaphoric,
        }

    if pictured:
        candidates = propose_portraits(match, probabilities, pictured)
    else:
        candidates = propose(match, probabilities)
    return candidates, [predictors(candidate) for candidate in candidates]


def _cohesion(in_a_phrase: bool, count: int) -> float:
    return (0.7 if in_a_phrase else 0.15) * min(1.3, 0.4 + 0.3 * count)


def _expected_cosine(probabilities: np.ndarray, weights: np.ndarray | float) -> float:
    """The log of CIDEr's expected cosine for one order of n-grams, up to the reference's norm."""
    squares = np.broadcast_to(weights, probabilities.shape) ** 2
    return math.log(0.01 + float(probabilities @ squares) / math.sqrt(1 + squares.sum()))

"""Section 6: a new caption from the article's words (equations 7 and 8) or phrases (15)."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from capnet.metrics.segments import Numbers
from capnet.news.config import AbstractiveConfig
from capnet.news.paper.corpus import CorpusModel
from capnet.news.paper.extractive import ranked_sentences
from capnet.news.paper.search import SearchSpace, best_by_length
from capnet.news.paper.topics import MixDocument, bags
from capnet.news.paper.trigram import END, START, UNKNOWN, TrigramTable, adapted, scaling
from capnet.text.tokens import detokenize

_MOST_UNITS = 400  # so that the search costs no more on a long article
_SLACK = 2  # words past the greatest mean length that are still searched

CaptionsByLength = Mapping[int, tuple[float, str]]  # the best score and its caption


def word_model(
    document: MixDocument, corpus: CorpusModel, config: AbstractiveConfig, beta: float
) -> SearchSpace:
    """Equation 8, or 7: there the annotation model selects, and the trigram is left as it is."""
    words = sorted({word for sentence in document.sentences for word in sentence.words})
    ids = corpus.lexicon.ids(words)
    if config.word_equation == 7:
        annotation = dict(zip(document.model.words, document.annotation, strict=True))
        floor = document.annotation.min()
        selection = np.log([annotation.get(word, floor) for word in words])
        beta = 0
    else:
        selection = np.log(corpus.selection[ids])
    factors = _scaling_factors(document, corpus, beta)
    priority = selection + np.log(factors[ids])
    keep = np.sort(np.argsort(-priority, kind="stable")[:_MOST_UNITS])
    units, language = _language_model([[words[i]] for i in keep], corpus, factors)
    truecase = _truecaser(document)
    return SearchSpace(
        units,
        selection[keep],
        attachment=np.zeros((len(keep), len(keep))),
        language=language,
        clash=np.eye(len(keep), dtype=bool),
        most_units=len(keep),
        spell=lambda path: truecase([words[i] for i in keep[list(path)]]),
    )


def phrase_model(
    document: MixDocument, corpus: CorpusModel, config: AbstractiveConfig, beta: float
) -> SearchSpace:
    """Equation 15, over the phrases of the sentences nearest to the photo by KL."""
    nearest = ranked_sentences(document, "kl")[: config.sentences]
    longest = max(config.length) + _SLACK
    spans = [(s, a, b) for s in nearest for a, b in s.phrases if b - a <= longest]
    if not spans:  # no sentence has a noun or a verb
        spans = [(s, i, i + 1) for s in nearest for i in range(len(s.words))]
    forms: dict[tuple[str, ...], tuple[str, ...]] = {}
    for sentence, start, end in spans:
        forms.setdefault(sentence.words[start:end], sentence.forms[start:end])
    phrases = list(forms)[:_MOST_UNITS]

    units, language = _language_model(phrases, corpus, _scaling_factors(document, corpus, beta))
    content = {word for sentence in nearest for word in sentence.content}
    # Two phrases clash if they share a content word or their head, which stands last.
    exclusive_words = [
        [i for i, word in zip(unit, phrase, strict=True) if word in content] + [unit[-1]]
        for unit, phrase in zip(units, phrases, strict=True)
    ]
    membership = bags(exclusive_words, len(language.row))
    return SearchSpace(
        units,
        np.array([phrase_selection(phrase, corpus) for phrase in phrases]),
        attachment=np.log(corpus.attachment(phrases)),
        language=language,
        clash=(membership @ membership.T).toarray() > 0,
        most_units=config.max_phrases,
        spell=lambda path: [form for unit in path for form in forms[phrases[unit]]],
    )


ABSTRACTIVE_MODELS = {"words": word_model, "phrases": phrase_model}


def phrase_selection(phrase: Sequence[str], corpus: CorpusModel) -> float:
    """The log of equation 13."""
    return float(np.log(corpus.selection[corpus.lexicon.ids(phrase)]).sum())


def length_logprob(length: int, mean: float, sigma: float) -> float:
    """log P(len(C) = n), a Gaussian."""
    return -(((length - mean) / sigma) ** 2) / 2 - math.log(sigma * math.sqrt(2 * math.pi))


def captions_by_length(
    document: MixDocument, method: str, corpus: CorpusModel, config: AbstractiveConfig, beta: float
) -> CaptionsByLength:
    """The best caption of each length. One search thus serves every setting of the length model."""
    space = ABSTRACTIVE_MODELS[method](document, corpus, config, beta)
    paths = best_by_length(space, max(config.length) + _SLACK, config.beam)
    return {n: (score, _as_text(space.spell(path))) for n, (score, path) in paths.items()}


def best_caption(captions: CaptionsByLength, mean: float, sigma: float) -> str:
    length = max(captions, key=lambda n: captions[n][0] + length_logprob(n, mean, sigma))
    return captions[length][1]


def _scaling_factors(document: MixDocument, corpus: CorpusModel, beta: float) -> Numbers:
    ids = np.array(corpus.lexicon.ids(document.model.words))
    return scaling(corpus.trigram, ids[ids != UNKNOWN], document.annotation[ids != UNKNOWN], beta)


def _language_model(
    units: Sequence[Sequence[str]], corpus: CorpusModel, factors: Numbers
) -> tuple[list[list[int]], TrigramTable]:
    """The units as indices into a table of P_adap among their words."""
    words = list(dict.fromkeys(word for unit in units for word in unit))
    ids = np.array([START, END, *corpus.lexicon.ids(words)])
    table = adapted(corpus.trigram, factors, ids)
    table.logprob[:, ids == UNKNOWN] -= math.log(max(1, corpus.lexicon.unknown_words))
    index = {word: i for i, word in enumerate(words, END + 1)}
    return [[index[word] for word in unit] for unit in units], table


def _truecaser(document: MixDocument) -> Callable[[list[str]], list[str]]:
    """Each word as the article most often writes it beside the same neighbour, or else at all."""
    counts = Counter(
        ((before, word, after), form)
        for s in document.sentences
        for left, word, form, right in zip(
            ("", *s.words), s.words, s.forms, (*s.words[1:], ""), strict=False
        )
        for before, after in ((left, right), (left, None), (None, right), (None, None))
    )
    usual = {context: form for (context, form), _ in reversed(counts.most_common())}

    def truecase(words: list[str]) -> list[str]:
        return [
            usual.get((left, word, right))
            or usual.get((left, word, None))
            or usual.get((None, word, right))
            or usual[None, word, None]
            for left, word, right in zip(("", *words), words, (*words[1:], ""), strict=False)
        ]

    return truecase


def _as_text(words: Sequence[str]) -> str:
    text = detokenize(words, always_cut_unspaced=False)
    return text[0].upper() + text[1:] if words[0].islower() else text

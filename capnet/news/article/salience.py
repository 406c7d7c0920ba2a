"""The clues to whether a word of the article belongs in this photo's caption."""

from __future__ import annotations

import math
from collections import Counter, defaultdict

import numpy as np
from scipy.special import softmax

from capnet.news.article.matching import Match, standard
from capnet.news.article.reading import AMOUNTS, Article, rarity, surprise, words_of

PEOPLE = frozenset("man woman person boy girl lady guy".split())

_KINDS = {"PERSON": "person", "ORG": "body", "GPE": "place", "LOC": "place", "FAC": "place"}
_SHARPNESS = 60  # of the softmax over nearness; SigLIP's own is about twice that


def word_clues(match: Match) -> dict[str, dict[str, float]]:
    clues = _from_text(match.article)
    for word, seen in _from_photo(match).items():
        if word in clues:
            clues[word] |= seen
    portrait = float(bool(PEOPLE.intersection(match.photo.scene[:4])))
    for word, own in clues.items():
        own["in scene"] = word in match.photo.scene
        own["hint"] = max(0.0, match.photo.hints.get(word, 0)) / 2
        own["unknown to the model"] = word not in match.photo.hints
        own["person in a portrait"] = own.get("person", 0) * portrait
        for name in ("phrase share", "phrase gap"):
            own[f"{name} of a name"] = own.get(name, 0) * own.get("PROPN", 0)
        for name in ("count", "best sentence", "sentence share", "phrase share", "in scene"):
            own[f"{name} if rare"] = own.get(name, 0) * own["rarity"]
        own["count of a name"] = own["count"] * own.get("PROPN", 0)
    return clues


def _from_text(article: Article) -> dict[str, dict[str, float]]:
    roles: dict[str, Counter[str]] = defaultdict(Counter)
    places: dict[str, list[int]] = defaultdict(list)
    for number, sentence in enumerate(article.sentences):
        for token in sentence:
            kind = "amount" if token.ent_type_ in AMOUNTS else _KINDS.get(token.ent_type_)
            head = token.head if token.dep_ == "compound" else token
            found = [kind, "stop word" * token.is_stop, "subject" * head.dep_.startswith("nsubj")]
            found += [token.pos_] * (token.pos_ in ("PROPN", "NOUN", "VERB", "ADJ", "ADV"))
            for word in words_of(article.form(token)):
                roles[word].update(role for role in found if role)
                places[word].append(number)
    total, clues = len(article.sentences), {}
    for word, own in places.items():
        clues[word] = {role: count / len(own) for role, count in roles[word].items()} | {
            "constant": 1,
            "article length": math.log(article.counts.total() / 400),
            "count": math.log(len(own)),
            "once": len(own) == 1,
            "rarity": rarity(word),
            "surprise": surprise(word) / 10,
            "first place": own[0] / total,
            "last place": own[-1] / total,
            "in the lead": own[0] == 0,
        }
    return clues


def _from_photo(match: Match) -> dict[str, dict[str, float]]:
    clues: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    sentences: dict[str, list[float]] = defaultdict(list)
    shares = softmax([_SHARPNESS * near[0] for near in match.sentences.values()])
    for (number, nearness), share in zip(standard(match.sentences).items(), shares, strict=True):
        for word in set(match.article.words[number]):
            sentences[word].append(nearness)
            clues[word]["sentence share"] += share
    for word, own in sentences.items():
        clues[word] |= {"best sentence": max(own), "mean sentence": sum(own) / len(own)}
        clues[word]["root sentence share"] = clues[word]["sentence share"] ** 0.5
    if not match.phrases:
        return clues
    table = np.array(list(match.phrases.values()))
    gaps, shares = 20 * (table - table.max(axis=0)), softmax(_SHARPNESS * table[:, 0])
    phrases = list(match.phrases)
    for i in np.argsort(table[:, 0], kind="stable"):  # the nearest phrase with a word comes last
        for word in set(phrases[i].words):
            clues[word]["phrase share"] += shares[i]
            clues[word] |= {
                "in a phrase": 1,
                "phrase nearness": 10 * table[i, 0],
                "phrase gap": gaps[i, 0],
                "centred phrase gap": gaps[i, 1],
                "phrase length": math.log(len(phrases[i].words)),
                "root phrase share": clues[word]["phrase share"] ** 0.5,
            }
    return clues

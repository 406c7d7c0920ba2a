"""The distinct things that a photo shows."""

from collections.abc import Sequence

from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.naming.evidence import Evidence
from capnet.text.english import is_head

MOST_KEYWORDS = 50

LEAST_CHANCE = 0.03
SAME_THING = 0.7  # the cosine between two names above which only one is a keyword


def find_keywords(
    network: OpenVocabularyModel, evidence: Evidence, captions: Sequence[Sequence[str]], count: int
) -> list[dict[str, float]]:
    """Each photo's keywords with their chances: its subject, its caption's things, then others."""
    names, scorer, found = network.names, network.scorer, []
    chance = evidence.chance.index_select(1, network.forms_of[:, 0]).cpu()  # [photos, names]
    ranked = scorer.merit(evidence.names.mass).topk(min(MOST_KEYWORDS, len(names))).indices
    for best, chances, words in zip(ranked.tolist(), chance, captions, strict=True):
        said = [names.number(w) for place, w in enumerate(words) if is_head(words, place, names)]
        subject, *rest = [name for name in best if chances[name] >= LEAST_CHANCE] or best[:1]
        candidates = [subject, *said, *rest]
        cosines, chosen = scorer.cosines(candidates), [0]
        for place, name in enumerate(candidates):
            if len(chosen) == count:
                break
            is_same = (cosines[place][i] > SAME_THING for i in chosen)
            if not any(is_same) and not any(names.are_akin(name, candidates[i]) for i in chosen):
                chosen.append(place)
        shown = {names[candidates[i]].text: float(chances[candidates[i]]) for i in chosen}
        found.append(shown | {names[subject].text: 1.0})  # it takes the caption's confidence
    return found

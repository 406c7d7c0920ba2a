"""The distinct things that a photo shows."""

from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.naming.evidence import NamedEvidence

MOST_KEYWORDS = 50

LEAST_CHANCE = 0.1
SAME_THING = 0.7  # the cosine between two names above which only one is a keyword


def keywords(
    network: OpenVocabularyModel, evidence: NamedEvidence, count: int
) -> list[dict[str, float]]:
    """Each photo's keywords with their chances: its subject, and then the surest."""
    names, scorer = network.names, network.scorer
    chance = evidence.chance.index_select(1, network.forms_of[:, 0])  # [photos, names]
    subjects = scorer.merit(evidence.names.mass * chance).argmax(dim=1).tolist()
    ranked = scorer.merit(chance * (chance >= LEAST_CHANCE)).topk(min(MOST_KEYWORDS, len(names)))
    found = []
    for subject, best, chances in zip(subjects, ranked.indices.tolist(), chance.cpu(), strict=True):
        candidates = [subject, *(name for name in best if chances[name] >= LEAST_CHANCE)]
        cosines = scorer.cosines(candidates)
        chosen: list[int] = []
        for place, name in enumerate(candidates):
            if not any(
                cosines[place][i] > SAME_THING or names.are_akin(name, candidates[i])
                for i in chosen
            ):
                chosen.append(place)
        others = sorted((candidates[i] for i in chosen[1:count]), key=lambda name: -chances[name])
        found.append({names[name].text: float(chances[name]) for name in (subject, *others)})
    return found

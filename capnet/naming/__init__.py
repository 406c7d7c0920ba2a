"""What a photo shows, and what follows from it: the search's guide, keywords and confidence.

A model with a closed vocabulary gets a naming that guides nothing and has no keywords.
"""

from collections.abc import Sequence
from functools import cached_property

from torch import Tensor

from capnet.decoding import Guide, Steering
from capnet.errors import CapnetError
from capnet.model import CaptionModel
from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel
from capnet.naming import confidence
from capnet.naming.confidence import Captions, with_intercept
from capnet.naming.details import DetailGuide, WordRules
from capnet.naming.evidence import Evidence, named_evidence
from capnet.naming.keywords import find_keywords

Words = Sequence[Sequence[str]]  # a caption for each photo


def naming_for(network: CaptionModel) -> "Naming":
    if isinstance(network, OpenVocabularyModel):
        return OpenNaming(network)
    return Naming(network)


class Naming:
    """For a closed vocabulary. In each method, `photo` is each caption's row in the evidence."""

    def __init__(self, network: CaptionModel) -> None:
        self._network = network

    def named_network(self, option: str) -> OpenVocabularyModel:
        """The network, or an error which says that `option` needs an open vocabulary."""
        raise CapnetError(f"`{option}` needs a model that was trained with model.open_vocabulary")

    def evidence(self, features: Tensor, steering: Steering) -> Evidence:
        return Evidence(features, steering.encode_image(self._network, features))

    def guide(self, evidence: Evidence) -> Guide | None:
        return None

    def keywords(self, evidence: Evidence, captions: Words, count: int) -> list[dict[str, float]]:
        return [{} for _ in captions]

    def confidences(self, evidence: Evidence, photo: Tensor, captions: Captions) -> Tensor:
        network, features = self._network, evidence.features[photo]
        predictors = confidence.word_predictors(network, features, captions)
        rank = with_intercept(predictors) @ network.confidence.rank
        realness = with_intercept(network.image.standard(features)) @ network.confidence.realness
        return rank.sigmoid() * realness.sigmoid()

    def judge(
        self, evidence: Evidence, photo: Tensor, captions: Captions, references: Captions
    ) -> tuple[Tensor, list[float]]:
        """For fitting confidence: its predictors, and whether each subject is right, if known."""
        return confidence.word_predictors(self._network, evidence.features[photo], captions), []


class OpenNaming(Naming):
    _network: OpenVocabularyModel

    def named_network(self, option: str) -> OpenVocabularyModel:
        return self._network

    def evidence(self, features: Tensor, steering: Steering) -> Evidence:
        image = steering.encode_image(self._network, features)
        return named_evidence(self._network, features, image)

    def guide(self, evidence: Evidence) -> Guide:
        return DetailGuide(self._network, self._rules, evidence)

    @cached_property
    def _rules(self) -> WordRules:
        """Made on first use, when the network is on its device."""
        return WordRules(self._network)

    def keywords(self, evidence: Evidence, captions: Words, count: int) -> list[dict[str, float]]:
        return find_keywords(self._network, evidence, captions, count)

    def confidences(self, evidence: Evidence, photo: Tensor, captions: Captions) -> Tensor:
        _, predictors = confidence.subjects(self._network, evidence.names.mass[photo], captions)
        return (with_intercept(predictors) @ self._network.confidence.rank).sigmoid()

    def judge(
        self, evidence: Evidence, photo: Tensor, captions: Captions, references: Captions
    ) -> tuple[Tensor, list[float]]:
        masses = evidence.names.mass[photo]
        subjects, predictors = confidence.subjects(self._network, masses, captions)
        return predictors, list(map(self._is_mentioned, subjects, references))

    def _is_mentioned(self, subject: int, words: Sequence[int]) -> float:
        names, tokens = self._network.names, self._network.vocabulary.tokens
        mentioned = {names.meaning(tokens[word]) for word in words}
        return float(
            subject != NO_NAME
            and any(name is not None and names.are_akin(subject, name) for name in mentioned)
        )

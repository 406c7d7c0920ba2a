"""A photo with its article, as the annotation model sees the two. Every system starts here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from scipy import sparse

from capnet.metrics.segments import Numbers
from capnet.news.language import Sentence
from capnet.news.topics import TopicModel
from capnet.news.visual import Terms


@dataclass(frozen=True)
class Story:
    """It has no field for a caption, so none can reach a system."""

    sentences: Sequence[Sentence]  # none, on a dataset without articles
    visual_terms: Terms
    model: TopicModel
    keyword_count: int
    neighbour_weight: float

    @cached_property
    def topics(self) -> Numbers:
        """P(z | d_Mix)."""
        words = [word for sentence in self.sentences for word in sentence.content]
        return self.model.infer(self.model.counts([(words, self.visual_terms)]))[0]

    @cached_property
    def annotation(self) -> Numbers:
        return self.model.annotation(self.topics)

    @cached_property
    def keywords(self) -> tuple[str, ...]:
        return self.model.keywords(self.annotation, self.keyword_count)

    @cached_property
    def sentence_topics(self) -> Numbers:
        """[sentences, topics]. A sentence is too short alone, so its neighbours count too."""
        own = self.model.counts((sentence.content, ()) for sentence in self.sentences)
        size = len(self.sentences)
        beside = sparse.eye_array(size, k=1) + sparse.eye_array(size, k=-1)
        return self.model.infer(sparse.csr_array(own + self.neighbour_weight * beside @ own))

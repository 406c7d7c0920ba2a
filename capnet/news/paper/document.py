"""The paper's d_Mix: a photo's visual terms and its article's words. Every system starts here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from scipy import sparse

from capnet.metrics.segments import Numbers
from capnet.news.language import Sentence
from capnet.news.paper.topics import TopicModel
from capnet.news.paper.visual import Terms


@dataclass(frozen=True)
class MixDocument:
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
        counts = self.model.counts((sentence.content, ()) for sentence in self.sentences)
        size = len(self.sentences)
        after = sparse.eye_array(size, k=1).tocsr()  # SciPy 1.12 cannot add diagonals of size 1
        neighbours = after + after.T
        return self.model.infer(
            sparse.csr_array(counts + self.neighbour_weight * neighbours @ counts)
        )

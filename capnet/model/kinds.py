"""What kind of picture an image vector shows: a photo, a drawing, a screenshot and so on.

`python -m tools.kinds` fits the shipped numbers, and docs/open-vocabulary.md gives the method.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from capnet.errors import CapnetError
from capnet.storage.tensors import read_tensors, write_tensors

# What is said of each kind when nothing more exact is sure. The captioner continues the first
# three with the subject; the others are whole captions.
GENERAL_OPENINGS = {
    "photo": "",
    "drawing": "a drawing of",
    "painting": "a painting of",
    "screenshot": "a screenshot",
    "chart": "a chart",
    "map": "a map",
    "document": "a page of a document",
    "logo": "a logo",
    "blank": "a blank frame",
}
KINDS = tuple(GENERAL_OPENINGS)
SHIPPED_KINDS = Path(__file__).parents[1] / "assets" / "kinds.safetensors"

_FORMAT, _VERSION = "kinds", 1
_SURE = 0.6  # the share of its kind's probability that an exact opening needs


@dataclass(frozen=True)
class PictureKind:
    kind: str
    probability: float  # of the kind
    opening: str

    @property
    def is_whole_caption(self) -> bool:
        return bool(self.opening) and not self.opening.endswith(" of")


class KindClassifier(nn.Module):
    """A softmax over labels, each a (kind, opening). Labels may repeat, and their chances add."""

    weight: Tensor  # [labels, dim]
    bias: Tensor  # [labels]
    in_kind: Tensor  # [labels, kinds]: 1 where the label is of the kind
    same_label: Tensor  # [labels, labels]: 1 where kind and opening are both the same

    def __init__(self, labels: Sequence[tuple[str, str]], dim: int) -> None:
        super().__init__()
        self.labels = tuple((kind, opening) for kind, opening in labels)
        if unknown := [kind for kind, _ in self.labels if kind not in KINDS]:
            raise CapnetError(f"unknown kind {unknown[0]!r}; the kinds are {', '.join(KINDS)}")
        self.register_buffer("weight", torch.zeros(len(self.labels), dim))
        self.register_buffer("bias", torch.zeros(len(self.labels)))
        in_kind = [[float(kind == other) for other in KINDS] for kind, _ in self.labels]
        same_label = [[float(label == other) for other in self.labels] for label in self.labels]
        self.register_buffer("in_kind", torch.tensor(in_kind), persistent=False)
        self.register_buffer("same_label", torch.tensor(same_label), persistent=False)

    def forward(self, unit_vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each photo's best label, the probability of its kind, and whether its opening is sure."""
        of_labels = nn.functional.linear(unit_vectors, self.weight, self.bias).softmax(dim=1)
        of_kind, kinds = (of_labels @ self.in_kind).max(dim=1)
        within_kind = of_labels * self.in_kind.T[kinds] / of_kind[:, None]
        shares, best_labels = (within_kind @ self.same_label).max(dim=1)
        return best_labels, of_kind.clamp(max=1), shares >= _SURE

    def classify(self, unit_vectors: Tensor) -> list[PictureKind]:
        results, columns = [], (column.tolist() for column in self(unit_vectors))
        for label, probability, is_sure in zip(*columns, strict=True):
            kind, exact = self.labels[label]
            opening = exact if is_sure else GENERAL_OPENINGS[kind]
            results.append(PictureKind(kind, probability, opening))
        return results


def save_kinds(classifier: KindClassifier, encoder_sha256: str, path: Path) -> None:
    notes = {"encoder_sha256": encoder_sha256, "labels": classifier.labels}
    write_tensors(path, _FORMAT, _VERSION, classifier.state_dict(), notes)


def shipped_kinds() -> tuple[KindClassifier, str]:
    """The classifier, and the SHA-256 of the SigLIP weights whose vectors it reads."""
    tensors, notes = read_tensors(SHIPPED_KINDS, _FORMAT, _VERSION)
    classifier = KindClassifier(notes["labels"], tensors["weight"].shape[1])
    classifier.load_state_dict(tensors)
    return classifier, notes["encoder_sha256"]

"""From tokens to text by table. A token's piece has its space and capital, by what it follows."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from capnet.model.folder import TrainedModel
from capnet.model.kinds import GENERAL_OPENINGS, PictureKind
from capnet.model.parts import unit_vectors
from capnet.naming.evidence import Evidence
from capnet.text.english import with_a_or_an
from capnet.text.style import MARKS
from capnet.text.tokens import has_unspaced
from capnet.text.vocabulary import Vocabulary


class Wording(nn.Module):
    def __init__(self, model: TrainedModel) -> None:
        super().__init__()
        vocabulary, self.kinds = model.vocabulary, model.kinds
        self._numbers = {"": 0}  # of each piece
        self._tokenizer = vocabulary.tokenizer.model_copy(update={"full_stop": False})
        self._full_stop = vocabulary.tokenizer.full_stop
        tokens = [*vocabulary.tokens, "an"]  # an open vocabulary writes "a" for both
        befores = list(map(_like_for_spacing, tokens))
        contexts = list(dict.fromkeys(befores))
        self._context_of = torch.tensor([contexts.index(before) for before in befores])
        self._table = torch.tensor([self._after(context, tokens) for context in contexts])
        self._a, self._an = vocabulary.encode(["a"])[0], len(tokens) - 1
        names = vocabulary.names
        self._takes_an = torch.tensor(
            [bool(names) and with_a_or_an(["a", token], names)[0] == "an" for token in tokens]
        )
        # For each label of a kind of picture: its general caption and its exact one, if it has any.
        self._of_kind = torch.tensor(
            [
                [self._whole_caption(model, kind, text) for text in (GENERAL_OPENINGS[kind], exact)]
                for kind, exact in (model.kinds.labels if model.kinds else ())
            ]
        )

    @property
    def pieces(self) -> list[str]:
        return list(self._numbers)

    def forward(self, tokens: Tensor, evidence: Evidence) -> Tensor:
        """The numbers of the pieces of one caption, whose `tokens` have padding before them."""
        is_an = (tokens == self._a) & self._takes_an[tokens.roll(-1)]
        tokens = tokens.masked_fill(is_an, self._an)
        before = nn.functional.pad(tokens[:-1], (1, 0), value=Vocabulary.PAD)
        pieces = self._table[self._context_of[before], tokens]
        if self.kinds is None:
            return pieces
        label, _, is_sure = self.kinds(unit_vectors(evidence.features))
        whole = self._of_kind[label, is_sure.long()]
        if evidence.image.is_own is not None:
            whole = whole * ~evidence.image.is_own
        return pieces.where(whole == 0, nn.functional.pad(whole, (0, len(pieces) - 1)))

    def _after(self, context: tuple[str, ...], tokens: Sequence[str]) -> list[int]:
        start = self._tokenizer.join(context)
        pieces = [self._tokenizer.join([*context, token])[len(start) :] for token in tokens]
        pieces[: len(Vocabulary.MARKERS)] = [""] * len(Vocabulary.MARKERS)
        if self._full_stop and context and context[-1] not in MARKS:
            pieces[Vocabulary.END] = "."
        return list(map(self._number, pieces))

    def _whole_caption(self, model: TrainedModel, kind: str, opening: str) -> int:
        is_whole = PictureKind(kind, 1, opening).is_whole_caption
        return self._number(model.text(opening.split()) if is_whole else "")

    def _number(self, piece: str) -> int:
        return self._numbers.setdefault(piece, len(self._numbers))


def _like_for_spacing(token: str) -> tuple[str, ...]:
    """The start of a caption after which a word is written as it is after `token`."""
    if token in Vocabulary.MARKERS:
        return ()
    if token in MARKS:
        return "word", token
    return ("\u5b57",) if has_unspaced(token[-1]) else ("word",)

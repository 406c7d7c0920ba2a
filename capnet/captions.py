"""What captioning gives, and how it shows in a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar

from capnet.errors import CapnetError, PhotoError
from capnet.markup.pages import render
from capnet.photos.memory import as_photos
from capnet.photos.thumbnails import thumbnail

if TYPE_CHECKING:
    import pandas

_MOST_SHOWN = 24
_COLUMNS = ("image", "text", "logprob", "confidence", "finished")


@dataclass(frozen=True, kw_only=True)
class Caption:
    text: str
    logprob: float  # natural log of the caption's probability, without the length penalty
    confidence: float  # 0 to 1: see docs/captioning.md
    image: str | None  # the path as given; None for an image in memory
    words: tuple[str, ...]  # the model's tokens
    finished: bool  # False if the length or likelihood limit cut it short
    kind: str | None = None  # of picture, such as "photo"; None if the model cannot tell
    keywords: tuple[str, ...] = ()  # with `keywords`, what is shown, the subject first
    alternatives: tuple[Caption, ...] = ()  # with `n_best`, the runners-up in order
    doubtful: bool = False  # with `min_confidence`, whether it is below that
    keyword_confidences: tuple[float, ...] = field(default=(), compare=False)  # each 0 to 1

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return CaptionList([self])._repr_html_()


@dataclass(frozen=True)
class DoubtPolicy:
    """What becomes of a caption with less than `min_confidence`."""

    min_confidence: float | None = None
    withhold: bool = True

    def __post_init__(self) -> None:
        if not 0 <= (self.min_confidence or 0) <= 1:
            raise CapnetError(f"`min_confidence` is {self.min_confidence}, but should be 0 to 1")

    @classmethod
    def of(cls, min_confidence: float | None, doubtful: str) -> DoubtPolicy:
        if doubtful not in ("withhold", "mark"):
            raise CapnetError(f'`doubtful` is {doubtful!r}, but should be "withhold" or "mark"')
        return cls(min_confidence, withhold=doubtful == "withhold")

    def is_doubtful(self, caption: Caption) -> bool:
        return caption.confidence < (self.min_confidence or 0)

    def shown_text(self, caption: Caption) -> str:
        return "" if self.withhold and self.is_doubtful(caption) else caption.text

    def applied(self, caption: Caption) -> Caption:
        """`caption` and its alternatives, each marked or withheld if it is doubtful."""
        text = self.shown_text(caption)
        return replace(
            caption,
            text=text,
            words=caption.words if text else (),
            doubtful=self.is_doubtful(caption),
            alternatives=tuple(map(self.applied, caption.alternatives)),
        )


C = TypeVar("C", bound=Caption | None)


class CaptionList(list[C]):
    """A list that shows as pictures, and converts to a table."""

    def __init__(self, captions: Iterable[C] = (), photos: Sequence[object] = ()) -> None:
        """`photos` are the first few, for those captions that have no path to show."""
        super().__init__(captions)
        self._photos = list(zip(self, photos[:_MOST_SHOWN], strict=False))

    def to_frame(self) -> pandas.DataFrame:
        """A row for each photo. That of a skipped one is empty."""
        import pandas

        rows = [[getattr(caption, name, None) for name in _COLUMNS] for caption in self]
        return pandas.DataFrame(rows, columns=[c.replace("text", "caption") for c in _COLUMNS])

    def _repr_html_(self) -> str:
        def picture(caption: Caption) -> str:
            given = (photo for other, photo in self._photos if other is caption)
            photo = caption.image or next(as_photos(given), None)
            return "" if isinstance(photo, PhotoError) else thumbnail(photo)

        shown = [
            (picture(caption), caption.text, f"confidence {caption.confidence:.2f}")
            if isinstance(caption, Caption)
            else ("", "", "unreadable")
            for caption in self[:_MOST_SHOWN]
        ]
        return render("notebook", shown, len(self) - len(shown))

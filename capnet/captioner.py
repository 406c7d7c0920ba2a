"""Captioning photos with a trained model."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, overload

import torch
from PIL import Image

from capnet import decoding
from capnet.decoding import DecodingOptions, Hypothesis
from capnet.devices import pick_device
from capnet.encoders import Encoder
from capnet.errors import CapnetError, PhotoError
from capnet.extraction import Encoded, Extractor
from capnet.images import Photo, find_photos
from capnet.model_folder import ModelSource, TrainedModel, load_model
from capnet.text import detokenize

_PHOTO_TYPES = (str, os.PathLike, Image.Image)


@dataclass(frozen=True, kw_only=True)
class Caption:
    text: str
    logprob: float  # natural log of the caption's probability, without the length penalty
    image: str | None  # the path as given; None for an image in memory
    words: tuple[str, ...]  # the model's tokens
    finished: bool  # False if the length or likelihood limit cut it short
    alternatives: tuple[Caption, ...] = ()  # with `n_best`, the runners-up in order

    def __str__(self) -> str:
        return self.text


class Captioner:
    """A trained model with its encoder. Make one with `Captioner.load`.

    The methods that decode take these keyword options, and default to the model's own:
    `beam`, `n_best`, `max_length`, `length_penalty`, `no_repeat_ngram` and `min_logprob`.
    """

    def __init__(self, model: TrainedModel, device: torch.device, speed: str | None = None) -> None:
        self._model = model
        self._extractor = Extractor(Encoder(model.encoder, device, speed), need_cache=False)
        model.network.to(device)

    @classmethod
    def load(
        cls, model: ModelSource = None, *, device: str | None = None, speed: str | None = None
    ) -> Captioner:
        """Open the shipped model, a run folder or a hub repository id.

        `speed` is "fast", "balanced" or "best"; by default, what the model was trained on.
        """
        chosen = pick_device(device)
        return cls(load_model(model), chosen, speed)

    @property
    def vocabulary(self) -> tuple[str, ...]:
        """Every word that the model can write."""
        return self._model.vocabulary.words

    @overload
    def caption(
        self, photos: Photo | Iterable[Photo], *, errors: Literal["raise"] = ..., **options: Any
    ) -> list[Caption]: ...

    @overload
    def caption(
        self, photos: Photo | Iterable[Photo], *, errors: Literal["skip"], **options: Any
    ) -> list[Caption | None]: ...

    def caption(
        self, photos: Photo | Iterable[Photo], *, errors: str = "raise", **options: Any
    ) -> Sequence[Caption | None]:
        """One caption for each path or PIL image, in order.

        An unreadable photo raises a `PhotoError`, or with `errors="skip"` holds None.
        """
        if errors not in ("raise", "skip"):
            raise CapnetError(f'errors is {errors!r}, but should be "raise" or "skip"')
        captions: list[Caption | None] = []
        for result in self._results(_each(photos), self._model.decoding.changed(**options)):
            if isinstance(result, PhotoError) and errors == "raise":
                raise result
            captions.append(None if isinstance(result, PhotoError) else result)
        return captions

    def stream(
        self, paths: Photo | Iterable[Photo], **options: Any
    ) -> Iterator[Caption | PhotoError]:
        """Results as they come, for photos and whole folders, in memory that stays flat.

        An unreadable photo's error is yielded in its place, not raised.
        """
        return self._results(find_photos(_each(paths)), self._model.decoding.changed(**options))

    def trace(self, photo: Photo, **options: Any) -> list[list[Caption]]:
        """The hypotheses that the beam held after each step of the search, likeliest first."""
        settings = self._model.decoding.changed(**options)
        (encoded,) = self._extractor.each(_each(photo))
        if isinstance(encoded, PhotoError):
            raise encoded
        with self._extractor.stacked([encoded]) as features:
            steps = decoding.trace(self._model.network, features[0], settings)
        return [[self._caption(encoded.photo, [each]) for each in step] for step in steps]

    def _results(
        self, photos: Iterable[Photo | PhotoError], options: DecodingOptions
    ) -> Iterator[Caption | PhotoError]:
        for chunk in self._extractor.chunks(photos):
            good = [result for result in chunk if isinstance(result, Encoded)]
            with self._extractor.stacked(good) as features:
                found = iter(decoding.search(self._model.network, features, options))
            for result in chunk:
                yield (
                    self._caption(result.photo, next(found))
                    if isinstance(result, Encoded)
                    else result
                )

    def _caption(self, photo: Photo, ranked: list[Hypothesis]) -> Caption:
        words = tuple(self._model.vocabulary.decode(ranked[0].words))
        return Caption(
            text=detokenize(words),
            logprob=ranked[0].logprob,
            image=None if isinstance(photo, Image.Image) else os.fspath(photo),
            words=words,
            finished=ranked[0].finished,
            alternatives=tuple(self._caption(photo, [other]) for other in ranked[1:]),
        )


def _each(photos: Any) -> Iterator[Photo | PhotoError]:
    single = isinstance(photos, _PHOTO_TYPES) or not isinstance(photos, Iterable)
    for photo in [photos] if single else photos:
        if not isinstance(photo, (*_PHOTO_TYPES, PhotoError)):  # as `find_photos` gives
            raise CapnetError(f"a photo is a path or a PIL image, not {type(photo).__name__}")
        yield photo

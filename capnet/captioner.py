"""From photos or their features to captions. Nothing else makes a `Caption`."""

import copy
import functools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, Self, overload

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from capnet.captions import Caption, CaptionList, DoubtPolicy
from capnet.errors import CapnetError, PhotoError
from capnet.features.photos import Encoded, Extractor, open_encoder
from capnet.model.folder import ModelSource, TrainedModel, load_model
from capnet.model.gated import GatedModel
from capnet.naming import naming_for
from capnet.naming.folder_names import FILE_NAME, nearest_taught_folder, read_names
from capnet.naming.taught import TaughtNames
from capnet.naming.teaching import Lessons, NameSources, read_lessons, teach
from capnet.photos.find import find_photos
from capnet.photos.load import Photo, photo_path
from capnet.photos.memory import AnyPhoto, as_photos, shown_photos
from capnet.request import Description, Request
from capnet.runtime.devices import exclusive, pick_device
from capnet.runtime.workers import workers
from capnet.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)

Photos = AnyPhoto | Iterable[AnyPhoto]


class Captioner:
    """A trained model with its encoder. Make one with `Captioner.load`.

    The methods that decode take the decoding flags as keyword options, such as `beam`, `n_best`
    and `prefix`, and default to the model's own. Any number of threads may share one captioner.
    """

    def __init__(
        self,
        model: TrainedModel,
        device: torch.device,
        speed: str | None = None,
        no_cache: bool = False,
    ) -> None:
        self._model, self._device = model, device
        self._naming = naming_for(model.network)
        self._taught: TaughtNames | None = None
        self._lessons, self._only_names = Lessons([], {}), False
        self._extractor = Extractor(open_encoder(model, device, speed, no_cache), need_cache=False)
        with exclusive(device):
            model.network.to(device)

    @classmethod
    def load(
        cls,
        model: ModelSource = None,
        *,
        device: str | None = None,
        speed: str | None = None,
        no_cache: bool = False,
        names: NameSources | None = None,
        only_names: bool = False,
    ) -> Self:
        """Open the shipped model, a run folder or a hub repository id.

        `speed` is "fast", "balanced" or "best"; by default, what the model was trained on.
        `names` and `only_names` are those of `with_names`.
        """
        if only_names and names is None:
            raise CapnetError("`only_names` needs `names`")
        chosen = pick_device(device)
        captioner = cls(load_model(model), chosen, speed, no_cache)
        return captioner if names is None else captioner.with_names(names, only_names=only_names)

    def with_names(self, names: NameSources, only_names: bool = False) -> Self:
        """A captioner that shares this one's model and encoder, and knows just these taught names.

        `names` is a file with a name a line, a folder with a sub-folder of photos for each name, a
        mapping from names to their photos, or a list of those. With `only_names`, keywords are
        limited to them.
        """
        self._naming.named_network("names")
        return self._teaching(read_lessons(names), only_names)

    def with_more_names(self, examples: Mapping[str, Sequence[Photo]]) -> Self:
        """The same, with the names that this one knows, and these examples besides."""
        photos = {name: list(own) for name, own in self._lessons.photos.items()}
        for name, more in examples.items():
            photos[name] = [*photos.get(name, []), *more]
        if not any(examples.values()):
            return self
        return self._teaching(self._lessons._replace(photos=photos), self._only_names)

    def _teaching(self, lessons: Lessons, only_names: bool) -> Self:
        captioner, network = copy.copy(self), self._naming.named_network("names")
        captioner._lessons, captioner._only_names = lessons, only_names
        with exclusive(self._device):
            captioner._taught = teach(network, self._extractor, lessons, only_names)
        return captioner

    @property
    def vocabulary(self) -> tuple[str, ...]:
        """Every word that the model can write."""
        taught = self._taught.spellings if self._taught else ()
        return tuple(dict.fromkeys(self._model.vocabulary.words + taught))

    @overload
    def caption(
        self, photos: Photos, *, errors: Literal["raise"] = ..., **options: Any
    ) -> CaptionList[Caption]: ...

    @overload
    def caption(
        self, photos: Photos, *, errors: Literal["skip"], **options: Any
    ) -> CaptionList[Caption | None]: ...

    def caption(self, photos: Photos, *, errors: str = "raise", **options: Any) -> CaptionList[Any]:
        """One caption for each path, PIL image, bytes, open file or array of pixels, in order.

        An unreadable photo raises a `PhotoError`, or with `errors="skip"` holds None.
        """
        if errors not in ("raise", "skip"):
            raise CapnetError(f'errors is {errors!r}, but should be "raise" or "skip"')
        captions: list[Caption | None] = []
        for result in self._results(as_photos(photos), **options):
            if isinstance(result, PhotoError) and errors == "raise":
                raise result
            captions.append(None if isinstance(result, PhotoError) else result)
        return CaptionList(captions, shown_photos(photos))

    def stream(self, paths: Photos, **options: Any) -> Iterator[Caption | PhotoError]:
        """Results as they come, for photos and whole folders, in memory that stays flat.

        An unreadable photo's error is yielded in its place, not raised.
        """
        return self._results(find_photos(as_photos(paths)), **options)

    def _results(
        self,
        photos: Iterable[Photo | PhotoError],
        /,
        min_confidence: float | None = None,
        doubtful: str = "withhold",
        **options: Any,
    ) -> Iterator[Caption | PhotoError]:
        doubt = DoubtPolicy.of(min_confidence, doubtful)
        results = caption_photos(self, photos, **options)
        return (r if isinstance(r, PhotoError) else doubt.applied(r) for r in results)

    def trace(self, photo: AnyPhoto, **options: Any) -> list[list[Caption]]:
        """The hypotheses that the beam held after each step of the search, likeliest first."""
        request, features = self._request(**options), self._features(photo)
        path = os.fspath(photo) if isinstance(photo, str | os.PathLike) else None
        with exclusive(self._device):
            return [_captions(request, Description(s), path) for s in request.trace(features[0])]

    @torch.inference_mode()
    def attention(self, photo: AnyPhoto, **options: Any) -> list[tuple[str, NDArray[np.float32]]]:
        """Each word of the caption, with where it looked: a 7 by 7 grid over the whole photo."""
        network = self._model.network
        if not (isinstance(network, GatedModel) and network.attention):
            raise CapnetError("this model has no attention; train one with model.attention_heads")
        with exclusive(self._device):
            features, words, inputs = self._replay(photo, options)
            grids = network.attention_maps(features[0], inputs).cpu().numpy()
        return list(zip(words, grids, strict=True))

    @torch.inference_mode()
    def choices(self, photo: AnyPhoto, **options: Any) -> list[tuple[str, dict[str, float]]]:
        """Each word of the caption, with the probability that every word had in its place."""
        with exclusive(self._device):
            return self._choices(*self._replay(photo, options))

    def _choices(
        self, features: Tensor, words: tuple[str, ...], inputs: Tensor
    ) -> list[tuple[str, dict[str, float]]]:
        network, tokens = self._model.network, self._model.vocabulary.tokens
        written = inputs.new_tensor([self._model.vocabulary.encode(words)])
        image = network.encode_image(features, needed=written)
        by_column = network.sentence_logits(image, inputs[None])[0].softmax(dim=1)
        columns = torch.arange(by_column.shape[1], device=features.device)
        by_token = by_column.new_zeros(len(words), len(tokens))
        by_token.index_add_(1, network.tokens(image, columns, torch.zeros_like(columns)), by_column)
        tables = (dict(zip(tokens, row, strict=True)) for row in by_token.tolist())
        return list(zip(words, tables, strict=True))

    def _replay(
        self, photo: AnyPhoto, options: dict[str, Any]
    ) -> tuple[Tensor, tuple[str, ...], Tensor]:
        """The photo's features, its caption's words, and the id that the LSTM read before each."""
        request, features = self._request(**options), self._features(photo)
        words = request.describe(features)[0].drafts[0].words  # the model's, not a taught name
        inputs = [Vocabulary.START, *self._model.vocabulary.encode(words[:-1])]
        return features, words, torch.tensor(inputs, device=features.device)

    def _request(self, /, **options: Any) -> Request:
        return Request(self._model, self._naming, self._taught, **options)

    def _features(self, photo: AnyPhoto) -> Tensor:
        (encoded,) = self._extractor.each(as_photos([photo]))
        if isinstance(encoded, PhotoError):
            raise encoded
        return self._extractor.stack([encoded])


def caption_photos(
    captioner: Captioner, photos: Iterable[Photo | PhotoError], /, **options: Any
) -> Iterator[Caption | PhotoError]:
    """For photos that were found already. An error among them keeps its place."""
    request, extractor = caption_job(captioner, **options)
    return (caption for _, caption in caption_stream(request, extractor, photos))


def caption_with_folder_names(
    captioner: Captioner, photos: Iterable[Photo | PhotoError], options: Mapping[str, Any]
) -> Iterator[Caption | PhotoError]:
    """Each photo also gets the names that were taught in its folder, or in the nearest above."""
    taught_in = functools.cache(nearest_taught_folder)

    @functools.lru_cache(maxsize=8)
    def captioner_of(folder: Path | None) -> Captioner:
        names = read_names(folder) if folder else {}
        if folder and names:
            log.info("using the %d name(s) in %s", len(names), folder / FILE_NAME)
        return captioner.with_more_names(names)

    def folder_of(photo: Photo | PhotoError) -> Path | None:
        return taught_in(Path(photo).parent) if isinstance(photo, str | os.PathLike) else None

    for folder, group in groupby(photos, folder_of):
        yield from caption_photos(captioner_of(folder), group, **options)


def caption_job(captioner: Captioner, /, **options: Any) -> tuple[Request, Extractor]:
    """The checked options and the extractor, for a caller that forms its own batches."""
    return captioner._request(**options), captioner._extractor


def caption_stream(
    request: Request, extractor: Extractor, photos: Iterable[Photo | PhotoError]
) -> Iterator[tuple[str, Caption | PhotoError]]:
    """Each photo's digest and caption, decoded while the next photos are being encoded."""

    def caption_all(readable: list[Encoded]) -> list[Caption]:
        paths = [photo_path(encoded.photo) for encoded in readable]
        return caption_features(request, extractor.stack(readable), paths) if readable else []

    for chunk in extractor.chunks(photos):
        readable = [result for result in chunk.results if isinstance(result, Encoded)]
        if chunk.cores_busy:  # torch's own threads would spin against those that encode
            captions = iter(workers().decoding.submit(caption_all, readable).result())
        else:
            captions = iter(caption_all(readable))
        for result in chunk.results:
            yield (
                ("", result) if isinstance(result, PhotoError) else (result.digest, next(captions))
            )


def caption_features(
    request: Request, features: Tensor, paths: Sequence[str | None] | None = None
) -> list[Caption]:
    """A caption for each photo. Captioning, evaluation, validation and news all come here."""
    paths = paths or [None] * len(features)
    with exclusive(features.device):
        descriptions = request.describe(features)
    ranked = (_captions(request, *pair) for pair in zip(descriptions, paths, strict=True))
    return [replace(best, alternatives=tuple(others)) for best, *others in ranked]


def _captions(request: Request, description: Description, path: str | None) -> list[Caption]:
    keywords = tuple(description.keywords)
    return [
        Caption(
            text=request.text(draft.renamed or draft.words, keywords),
            logprob=draft.logprob,
            confidence=draft.confidence,
            image=path,
            words=draft.renamed or draft.words,
            finished=draft.finished,
            kind=description.kind,
            keywords=keywords,
            _keyword_support=tuple(description.keywords.values()),
        )
        for draft in description.drafts
    ]

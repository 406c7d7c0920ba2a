"""From photos to captions: the model, its encoder and the names that it was taught."""

import functools
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Literal, Self, overload

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from capnet.captions import Caption, CaptionList, DoubtPolicy
from capnet.datasets.files import with_shards_opened
from capnet.errors import CapnetError, PhotoError, raising
from capnet.features.photos import Chunk, Encoded, Extractor, open_encoder
from capnet.model.folder import ModelSource, TrainedModel, load_model
from capnet.model.gated import GatedModel
from capnet.naming import naming_for
from capnet.naming.folder_names import by_taught_folder
from capnet.naming.taught import Learnt, TaughtNames
from capnet.naming.teaching import Lessons, NameSources, read_lessons, teach
from capnet.photos.find import find_photos
from capnet.photos.load import Photo
from capnet.photos.memory import AnyPhoto, as_photos, shown_photos
from capnet.request import Request
from capnet.runtime.devices import exclusive, pick_device
from capnet.runtime.workers import on_one_core, workers
from capnet.text.vocabulary import Vocabulary

_MOST_REQUESTS = 64
_MOST_DECODING = 4  # chunks at once; more would only queue for the interpreter's lock

Photos = AnyPhoto | Iterable[AnyPhoto]


class Captioner:
    """A trained model with its encoder. Make one with `Captioner.load`.

    The methods that decode take the decoding flags as keyword options, such as `beam`, `n_best`
    and `prefix`, and default to the model's own. Any number of threads may share one captioner.
    A pickled one holds no weights: each process loads its model once, from where this one did.
    """

    def __init__(
        self,
        model: TrainedModel,
        device: torch.device,
        speed: str | None = None,
        no_cache: bool = False,
    ) -> None:
        self.model, self._device = model, device
        self._naming = naming_for(model.network)
        self._taught: TaughtNames | None = None
        self._lessons = Lessons([], {})
        self._options: tuple[str | None, str | None, bool] = str(device), speed, no_cache
        self.extractor = Extractor(open_encoder(model, device, speed, no_cache), need_cache=False)
        self._requests: dict[str, Request] = {}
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
        captioner._options = device, speed, no_cache  # with no device named, a worker picks its own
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
        if not any(examples.values()):
            return self
        photos = {name: list(own) for name, own in self._lessons.photos.items()}
        for name, more in examples.items():
            photos[name] = [*photos.get(name, []), *more]
        only_names = self._taught is not None and self._taught.learnt.only
        return self._teaching(self._lessons._replace(photos=photos), only_names)

    def _teaching(self, lessons: Lessons, only_names: bool) -> Self:
        with exclusive(self._device):
            learnt = teach(self._naming.named_network("names"), self.extractor, lessons, only_names)
        return self._knowing(lessons, learnt)

    def _knowing(self, lessons: Lessons, learnt: Learnt) -> Self:
        captioner, network = object.__new__(type(self)), self._naming.named_network("names")
        with exclusive(self._device):
            taught = on_one_core(self._device, TaughtNames, network, learnt).result()
        vars(captioner).update(vars(self), _lessons=lessons, _taught=taught, _requests={})
        return captioner

    def __reduce__(self) -> tuple[Any, ...]:
        loading = type(self), self.model.source, self.model.checksum, *self._options
        return _unpickled, (loading, self._taught and (self._lessons, self._taught.learnt))

    @property
    def vocabulary(self) -> tuple[str, ...]:
        """Every word that the model can write."""
        taught = self._taught.spellings if self._taught else ()
        return tuple(dict.fromkeys(self.model.vocabulary.words + taught))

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
        results = self._results(as_photos(photos), **options)
        results = raising(results) if errors == "raise" else results
        captions = [None if isinstance(result, PhotoError) else result for result in results]
        return CaptionList(captions, shown_photos(photos))

    def columns(self, photos: Photos, **options: Any) -> dict[str, list[Any]]:
        """Results for a table of photos, as Ray Data and `datasets.map` take them.

        Each column has one type: a bad photo has an `error`, an empty caption and NaN.
        """
        rows = [
            ("", math.nan, "", r.cause)
            if isinstance(r, PhotoError)
            else (r.text, r.confidence, ", ".join(r.keywords), "")
            for r in self._results(as_photos(photos), **options)
        ]
        names = "caption", "confidence", "keywords", "error"
        return {name: [row[column] for row in rows] for column, name in enumerate(names)}

    def stream(
        self, paths: Photos, *, folder_names: bool = False, **options: Any
    ) -> Iterator[Caption | PhotoError]:
        """Results as they come, for photos and whole folders, in memory that stays flat.

        An unreadable photo's error is yielded in its place, not raised. With `folder_names`, a
        photo also gets the names that the review page taught in its folder, or the nearest above.
        """
        photos = find_photos(with_shards_opened(as_photos(paths)))
        if not (folder_names and self.model.vocabulary.names):
            return self._results(photos, **options)
        groups = by_taught_folder(photos, self.with_more_names)
        return (r for captioner, group in groups for r in captioner._results(group, **options))

    def request(self, /, **options: Any) -> Request:
        """The checked options, for a caller that has features. The same options give the same."""
        key = repr(sorted(options.items()))
        if (request := self._requests.get(key)) is None:
            request = self._new_request(options)
            self._requests = dict([*self._requests.items(), (key, request)][-_MOST_REQUESTS:])
        return request

    def _new_request(self, options: Mapping[str, Any]) -> Request:
        return Request(self.model, self._naming, self._taught, **options)

    def _results(
        self,
        photos: Iterable[Photo | PhotoError],
        /,
        min_confidence: float | None = None,
        doubtful: str = "withhold",
        **options: Any,
    ) -> Iterator[Caption | PhotoError]:
        doubt = DoubtPolicy.of(min_confidence, doubtful)
        results = self._as_decoded(self.extractor.chunks(photos), self._new_request(options))
        return (r if isinstance(r, PhotoError) else doubt.applied(r) for r in results)

    def _as_decoded(
        self, chunks: Iterable[Chunk], request: Request
    ) -> Iterator[Caption | PhotoError]:
        """Chunks that were in the cache are decoded side by side, since no core is encoding."""
        decoding: deque[Future[list[Caption | PhotoError]]] = deque()
        for chunk in chunks:
            decoding.append(on_one_core(self._device, self._decoded, chunk, request))
            most = 1 if chunk.cores_busy else min(workers().threads, _MOST_DECODING)
            while decoding and (len(decoding) >= most or decoding[0].done()):
                yield from decoding.popleft().result()
        for future in decoding:
            yield from future.result()

    def _decoded(self, chunk: Chunk, request: Request) -> list[Caption | PhotoError]:
        readable = [result for result in chunk.results if isinstance(result, Encoded)]
        captions = iter(request.captions(self.extractor.stack(readable)) if readable else ())
        return [
            result if isinstance(result, PhotoError) else _of(result.photo, next(captions))
            for result in chunk.results
        ]

    def trace(self, photo: AnyPhoto, **options: Any) -> list[list[Caption]]:
        """The hypotheses that the beam held after each step of the search, likeliest first."""
        request = self._new_request(options)
        features = self._features(photo)
        with exclusive(self._device):
            return [
                [_of(photo, caption) for caption in step] for step in request.trace(features[0])
            ]

    @torch.inference_mode()
    def attention(self, photo: AnyPhoto, **options: Any) -> list[tuple[str, NDArray[np.float32]]]:
        """Each word of the caption, with where it looked: a 7 by 7 grid over the whole photo."""
        network = self.model.network
        if not (isinstance(network, GatedModel) and network.attention):
            raise CapnetError("this model has no attention; train one with model.attention_heads")
        with exclusive(self._device):
            features, words, inputs = self._replay(photo, options)
            grids = network.attention_maps(features[0], inputs).cpu().numpy()
        return list(zip(words, grids, strict=True))

    @torch.inference_mode()
    def choices(self, photo: AnyPhoto, **options: Any) -> list[tuple[str, dict[str, float]]]:
        """Each word of the caption, with the probability that every word had in its place."""
        network, vocabulary = self.model.network, self.model.vocabulary
        with exclusive(self._device):
            features, words, inputs = self._replay(photo, options)
            written = inputs.new_tensor([vocabulary.encode(words)])
            image = network.encode_image(features, needed=written)
            by_column = network.sentence_logits(image, inputs[None])[0].softmax(dim=1)
            columns = torch.arange(by_column.shape[1], device=features.device)
            tokens = network.tokens(image, columns, torch.zeros_like(columns))
            by_token = by_column.new_zeros(len(words), len(vocabulary))
            rows = by_token.index_add_(1, tokens, by_column).tolist()
        tables = (dict(zip(vocabulary.tokens, row, strict=True)) for row in rows)
        return list(zip(words, tables, strict=True))

    def _replay(
        self, photo: AnyPhoto, options: dict[str, Any]
    ) -> tuple[Tensor, tuple[str, ...], Tensor]:
        """The photo's features, its caption's words, and the id that the LSTM read before each."""
        features = self._features(photo)
        words = self._new_request(options).own_words(features)
        inputs = [Vocabulary.START, *self.model.vocabulary.encode(words[:-1])]
        return features, words, torch.tensor(inputs, device=features.device)

    def _features(self, photo: AnyPhoto) -> Tensor:
        return self.extractor.stack(list(raising(self.extractor.each(as_photos([photo])))))


def _unpickled(loading: tuple[Any, ...], names: tuple[Lessons, Learnt] | None) -> Captioner:
    captioner = _loaded_once(*loading)
    return captioner._knowing(*names) if names else captioner


@functools.lru_cache(maxsize=4)
def _loaded_once(
    kind: type[Captioner],
    source: str,
    checksum: str,
    device: str | None,
    speed: str | None,
    no_cache: bool,
) -> Captioner:
    captioner = kind.load(source, device=device, speed=speed, no_cache=no_cache)
    if captioner.model.checksum != checksum:
        raise CapnetError(f"{source}: this is not the model that the captioner was loaded from")
    return captioner


def _of(photo: object, caption: Caption) -> Caption:
    """`caption` with its photo's path, if that has one."""
    path = os.fspath(photo) if isinstance(photo, str | os.PathLike) else None
    others = tuple(replace(other, image=path) for other in caption.alternatives)
    return replace(caption, image=path, alternatives=others)

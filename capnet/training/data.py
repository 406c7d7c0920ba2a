"""From the datasets that a run names to photos in the cache."""

import logging
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from capnet.datasets import Dataset, Example
from capnet.datasets.columns import Columns
from capnet.datasets.dataset import read_dataset, subset
from capnet.datasets.texts import read_texts
from capnet.errors import CapnetError, PhotoError
from capnet.features.photos import Extractor
from capnet.photos.load import photo_digest
from capnet.runtime.processes import ProcessGroup, Shard
from capnet.runtime.progress import progress
from capnet.storage.files import user_path
from capnet.text.vocabulary import Vocabulary
from capnet.training.config import Config, DatasetConfig, TextConfig
from capnet.training.degraded import degraded_copies
from capnet.training.splits import MixedSpeeds, Photos, Split, evenly_spaced
from capnet.training.stand_ins import Groups, choose_varied

log = logging.getLogger(__name__)
_CHECKED_WITHOUT_DEV = 32  # training photos

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass
class PhotoSource:
    config: DatasetConfig
    dataset: Dataset
    train: Photos = field(default_factory=list)  # those that can be read, once they are encoded
    dev: Photos = field(default_factory=list)
    copies: tempfile.TemporaryDirectory[str] | None = None  # holds its degraded photos

    def add_degraded_copies(self) -> None:
        self.copies = tempfile.TemporaryDirectory(prefix="capnet-")
        train, count = self.dataset.train, self.config.degraded_copies
        copies = degraded_copies(train, count, Path(self.copies.name))
        self.dataset = replace(self.dataset, train=train + copies)

    @property
    def checked_on(self) -> Photos:
        """The photos that are captioned after each epoch: with no dev split, a few of training."""
        return self.dev or evenly_spaced(self.train, _CHECKED_WITHOUT_DEV)


@dataclass(frozen=True)
class TextSource:
    config: DatasetConfig
    groups: list[tuple[str, ...]]  # the captions of each absent photo
    standing_in: Groups  # those that get a made-up photo


@dataclass
class Sources:
    photos: list[PhotoSource] = field(default_factory=list)
    labelled: list[PhotoSource] = field(default_factory=list)  # only their `dev` is used
    texts: list[TextSource] = field(default_factory=list)
    skipped: int = 0  # rows and photos that were named in a warning and left out

    @property
    def training_photos(self) -> Photos:
        return [photo for source in self.photos for photo in source.train]

    @property
    def has_dev(self) -> bool:
        """If not, some dataset is checked on its training photos."""
        return all(source.dev for source in self.photos)

    @property
    def dev_count(self) -> int:
        return sum(len(source.dev) for source in self.photos)


@dataclass(frozen=True)
class Splits:
    """Each list has a split for each dataset."""

    train: list[Split]
    dev: list[Split]
    labelled: list[Split]


def open_sources(
    data: Paths, settings: Config, columns: Columns, limit: int | None = None
) -> Sources:
    """Each of `data` is a dataset; or there is one, and the config's datasets lie under it."""
    listed, fewest_dev = settings.datasets, settings.finetune.min_dev_photos
    roots = [data] if isinstance(data, str | os.PathLike) else list(data)
    if listed and len(roots) != 1:
        raise CapnetError("this config lists its datasets, so `data` is the one folder above them")
    sources = Sources()
    for config in listed or [DatasetConfig(path=os.fspath(root)) for root in roots]:
        path = user_path(roots[0] if listed else "") / user_path(config.path)
        if config.photos:
            named = Columns(
                config.image_column or columns.image, config.caption_column or columns.caption
            )
            dataset = read_dataset(path, named, 0 if config.labels else fewest_dev)
            dataset = replace(
                dataset, train=subset(dataset.train, limit), dev=subset(dataset.dev, limit)
            )
            if config.labels:
                sources.labelled.append(PhotoSource(config, dataset))
                continue
            if not (dataset.train and (dataset.dev or fewest_dev)):
                raise CapnetError(
                    f"{dataset.root}: training needs at least two photos outside the test split, "
                    "one to learn from and one to check on"
                )
            sources.photos.append(PhotoSource(config, dataset))
            if config.degraded_copies:
                sources.photos[-1].add_degraded_copies()
            sources.skipped += dataset.skipped
        else:
            groups, skipped = read_texts(path, config.image_column, config.caption_column)
            groups = evenly_spaced(groups, limit) if limit and groups else groups
            sources.texts.append(
                TextSource(config, groups, choose_varied(groups, config.stand_ins))
            )
            sources.skipped += skipped
    if not sources.photos:
        raise CapnetError("training needs at least one dataset with photos")
    return sources


def encode_sources(sources: Sources, speeds: MixedSpeeds, processes: ProcessGroup) -> None:
    """Fill the cache, and each source's `dev` and `train`, less the photos that any holds out."""
    for source in sources.photos:
        for extractor, examples in speeds.parts(source.dataset.train):
            _share_encoding(examples, extractor, processes)
        _share_encoding(source.dataset.dev, speeds.own, processes)
    for source in sources.labelled:
        source.dev = _readable(speeds.own, source.dataset.split("dev"), "encoding labelled photos")
    held_out = {digest for source in sources.labelled for _, digest in source.dev}
    for source in sources.photos:
        dataset = source.dataset
        source.train = _readable(speeds, dataset.train, "encoding train")
        source.dev = _readable(speeds.own, dataset.dev, "encoding dev")
        sources.skipped += len(dataset.train + dataset.dev) - len(source.train + source.dev)
        held_out |= {digest for _, digest in source.dev}
        for example in dataset.test:
            with suppress(PhotoError):  # evaluation names it
                held_out.add(photo_digest(example.photo))
    for source in sources.photos:
        if copies := [example.photo for example, digest in source.train if digest in held_out]:
            message = "not training on %d photo(s) that are also in dev or test, such as %s"
            log.warning(message, len(copies), copies[0])
            source.train = [photo for photo in source.train if photo[1] not in held_out]
        if not source.train or (source.dataset.dev and not source.dev):
            lacking = "dev" if source.train else "training"
            raise CapnetError(f"{source.dataset.root}: no usable {lacking} photo is left")


def _readable(reader: Extractor | MixedSpeeds, examples: Sequence[Example], label: str) -> Photos:
    return [(example, photo.digest) for example, photo in reader.readable(examples, label)]


def _share_encoding(
    examples: Sequence[Example], extractor: Extractor, processes: ProcessGroup
) -> None:
    """Each process encodes its share. Then machines with caches of their own fill their gaps."""
    for shard in (processes.shard, Shard.of_machine()) if processes.shard.count > 1 else ():
        photos = [example.photo for example in shard.share(examples)]
        for _ in progress(extractor.each(photos), "encoding", "photo", len(photos)):
            pass
        processes.barrier()


def make_splits(
    sources: Sources, speeds: MixedSpeeds, vocabulary: Vocabulary, text: TextConfig
) -> Splits:
    cache = speeds.own.cache
    return Splits(
        train=[Split(source.train, speeds, vocabulary, text) for source in sources.photos],
        dev=[Split(source.checked_on, cache, vocabulary, text) for source in sources.photos],
        labelled=[Split(source.dev, cache, vocabulary, text) for source in sources.labelled],
    )

"""Captioning photos into files: `capnet caption`, and the same from Python."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from capnet.captioner import Captioner
from capnet.captions import Caption, DoubtPolicy
from capnet.errors import CapnetError, PhotoError
from capnet.features.photos import photos_of_shard
from capnet.outputs import Writer, open_writer
from capnet.outputs.embedding import EmbeddingWriter
from capnet.photos.tally import Tally
from capnet.storage.files import user_path

log = logging.getLogger(__name__)

_Path = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class PhotoCounts:
    written: int
    kept: int  # had a result already
    skipped: int  # each is named in a warning


def write_captions(
    paths: _Path | Iterable[_Path],
    captioner: Captioner | None = None,
    *,
    format: str | None = None,  # noqa: A002
    output: _Path | None = None,
    overwrite: bool = False,
    skip_existing: bool = False,
    refresh: bool = False,
    append: bool = False,
    embed: bool = False,
    sidecar_name: str | None = None,
    sidecar_extension: str | None = None,
    min_confidence: float | None = None,
    doubtful: str = "withhold",
    **options: Any,
) -> PhotoCounts:
    """What `capnet caption` does with these flags, by default with the shipped model.

    `options` are those of `Captioner.caption`.
    """
    given = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise CapnetError("`paths` should be the paths of photos or folders")
    with open_writer(
        format,
        None if output is None else user_path(output),
        DoubtPolicy.of(min_confidence, doubtful),
        overwrite=overwrite,
        skip_existing=skip_existing,
        refresh=refresh,
        append=append,
        embed=embed,
        sidecar_name=sidecar_name,
        sidecar_extension=sidecar_extension,
        keywords=options.get("keywords"),
        template=options.get("template"),
    ) as writer:
        photos = photos_of_shard([os.fspath(path) for path in given], None)
        return caption_into(writer, captioner or Captioner.load(), photos, options)


def caption_into(
    writer: Writer,
    captioner: Captioner,
    photos: Iterable[Any],
    options: dict[str, Any],
    piped_photo: str | None = None,
) -> PhotoCounts:
    """`piped_photo` is the temporary file that holds standard input. It is shown as `-`."""
    tally = Tally()

    def wanted() -> Iterator[Any]:
        yield from (p for p in photos if isinstance(p, PhotoError) or writer.wants(p))
        tally.done += writer.kept

    def as_typed(result: Caption | PhotoError) -> Caption | PhotoError:
        if isinstance(result, PhotoError):
            return PhotoError("-", result.cause) if result.photo == piped_photo else result
        return replace(result, image="-") if result.image == piped_photo else result

    if isinstance(writer, EmbeddingWriter):
        writer.feature_cache = captioner.extractor.cache
    results = map(as_typed, captioner.stream(wanted(), folder_names=True, **options))
    writer.write(tally.successes(results, "captioning"))
    if writer.kept:
        log.info("%d photo(s) had a result already", writer.kept)
    skipped = tally.skipped + writer.skipped
    return PhotoCounts(written=writer.written, kept=writer.kept, skipped=skipped)

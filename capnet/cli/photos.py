"""The commands that work on photos and folders of them."""

import functools
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import capnet
from capnet.captions import DoubtPolicy
from capnet.cli.arguments import LOADING, decoding, only
from capnet.cli.piped import with_standard_input
from capnet.errors import CapnetError, PhotoError, optional
from capnet.outputs import open_writer
from capnet.outputs.lines import as_json, one_line, tab_separated
from capnet.outputs.sidecars import SidecarWriter, WriteOptions
from capnet.photos.tally import Tally
from capnet.runtime.processes import Shard
from capnet.storage.files import cache_root, user_path

log = logging.getLogger(__name__)


def caption(arguments: Namespace) -> int:
    """Caption photos and folders of photos."""
    paths = arguments.paths + (capnet.sample_photos() if arguments.samples else [])
    if not paths:
        raise CapnetError("name a photo or a folder, or - for standard input, or try --samples")
    is_shared = not arguments.shard and Shard.of_job().count > 1
    if arguments.output and is_shared and not arguments.skip_existing:
        raise CapnetError("under torchrun, every process writes --output. Add --skip-existing")
    doubt = DoubtPolicy.of(arguments.min_confidence, arguments.doubtful)
    options = only(arguments, *(field.name for field in fields(WriteOptions)))
    with (
        open_writer(arguments.format, arguments.output, doubt, **options) as writer,
        with_standard_input(paths) as (paths, piped_photo),
    ):
        if piped_photo and (arguments.skip_existing or isinstance(writer, SidecarWriter)):
            raise CapnetError("a piped photo has no path, which sidecars and --skip-existing need")
        from capnet.features.photos import photos_of_shard
        from capnet.outputs.job import caption_into

        photos, captioner = photos_of_shard(paths, arguments.shard), _captioner(arguments)
        counts = caption_into(writer, captioner, photos, decoding(arguments), piped_photo)
    return int(counts.skipped > 0)


def alt(arguments: Namespace) -> int:
    """Add alt text to the images of a site's pages that have none."""
    from capnet.alt import AltTexts
    from capnet.alt.graphics import Graphics

    doubt, graphics = DoubtPolicy(arguments.min_confidence), Graphics()
    captioner = functools.cache(lambda: _captioner(arguments))

    def describe(photos: Sequence[Path]) -> Iterator[str | PhotoError]:
        for result in captioner().stream(photos, **decoding(arguments)):
            if isinstance(result, PhotoError):
                yield result
            elif doubt.is_doubtful(result):
                cause = f"doubtful (confidence {result.confidence:.2f})"
                yield PhotoError(str(result.image), cause)
            else:
                yield one_line(graphics.alt_text(result))

    job = AltTexts(describe, arguments.root)
    if arguments.check:
        sys.stdout.writelines(job.check(arguments.paths))
        log.info("%d page(s), %d image(s) without alt text", job.pages, job.missing)
        return int(job.missing + job.skipped > 0)
    sys.stdout.writelines(job.diffs(arguments.paths, arguments.write))
    outcome = "written" if arguments.write else "to add"
    if job.filled and not arguments.write:
        outcome += "; --write does that"
    log.info("%d page(s), %d alt text(s) %s", job.pages, job.filled, outcome)
    return int(job.skipped > 0)


def search(arguments: Namespace) -> int:
    """Find the photos of a folder that fit a query."""
    from capnet.search.library import check_query

    check_query(arguments.query, arguments.top)  # before indexing, which can take long
    library = capnet.Library.open(arguments.folder, **only(arguments, *LOADING))
    if not len(library):
        problem = "no photos could be read" if library.unreadable else "no photos"
        raise CapnetError(f"{problem} in {arguments.folder}")
    for hit in library.search(arguments.query, arguments.top):
        if arguments.format == "jsonl":
            print(as_json({"image": hit.image, "score": round(hit.score, 2)}))
        else:
            print(tab_separated(hit.image, f"{hit.score:.2f}"), end="")
    return int(bool(library.unreadable))


def serve(arguments: Namespace) -> int:
    """Serve captions over HTTP, with a page for reviewing a folder's."""
    folder = None if arguments.folder is None else user_path(arguments.folder)
    if folder and not folder.is_dir():
        raise CapnetError(f"{folder}: no such folder")
    doubt = DoubtPolicy(arguments.min_confidence)
    token = arguments.token if arguments.token is not None else os.environ.get("CAPNET_TOKEN")
    for module in ("fastapi", "fastapi_offline", "python_multipart", "uvicorn", "watchfiles"):
        optional(module, "serve")
    from capnet.server.run import address, listen, open_server

    with (
        listen(arguments.host, arguments.port, token) as listener,
        open_server(
            folder,
            sidecar_format=arguments.format,
            token=token,
            loading=only(arguments, *LOADING),
            options=decoding(arguments),
            doubt=doubt,
        ) as server,
    ):
        print(address(listener), flush=True)
        page = f"the review page of {folder}" if folder else "a page to drop photos on"
        log.info("serving %s, and the API (see /docs). Ctrl-C stops it", page)
        with suppress(KeyboardInterrupt):  # how a server is meant to end
            server.run([listener])
    return 0


def features(arguments: Namespace) -> int:
    """Encode photos into the feature cache ahead of time."""
    from capnet.features.photos import Extractor, open_encoder, photos_of_shard
    from capnet.model.folder import load_model
    from capnet.runtime.devices import pick_device

    with with_standard_input(arguments.paths) as (paths, _):
        photos, tally = photos_of_shard(paths, arguments.shard), Tally()
        model = load_model(arguments.model)
        encoder = open_encoder(model, pick_device(arguments.device), arguments.speed)
        extractor = Extractor(encoder, hold=False)
        encoded = tally.successes(extractor.each(photos), "encoding")
        cached = sum(photo.was_cached for photo in encoded)
    extractor.cache.warn_if_over_limit(tally.done, "Not all will stay")
    print(f"{tally.done - cached} encoded, {cached} already cached, {tally.skipped} skipped")
    return tally.status


def cache(arguments: Namespace) -> int:
    """Show the feature cache's place and size, or clear it."""
    from capnet.features.space import cache_limit, cache_sizes, clear_cache

    if arguments.clear:
        print(f"{cache_root()}: freed {clear_cache() / 1e6:.1f} MB")
        return 0
    sizes = cache_sizes()
    print(f"{cache_root()}: {sum(sizes.values()) / 1e6:.1f} MB of features, graphs and indexes")
    for folder, size in sizes.items():
        print(f"  {folder.name}: {size / 1e6:.1f} MB")
    print(f"Features are kept within {cache_limit() / 1e6:.0f} MB (CAPNET_CACHE_LIMIT)")
    return 0


def _captioner(arguments: Namespace) -> "capnet.Captioner":
    return capnet.Captioner.load(**only(arguments, *LOADING))

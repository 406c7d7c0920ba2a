"""Finding photos in folders."""

import errno
import importlib.util
import json
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from capnet.errors import CapnetError, PhotoError, reason
from capnet.photos.formats import RAW_SUFFIXES
from capnet.photos.load import InMemory, Photo
from capnet.photos.pairs import Listings
from capnet.storage.writing import check_writable

log = logging.getLogger(__name__)

LEADS_OUT = "a link that leads out of the folder"
PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .gif .webp .avif .heic .heif .hif .tif .tiff .bmp "
    ".jp2 .j2k .jpf .jpx .jxl .ppm .pgm .pbm .pnm".split()
)
_VIDEO_SUFFIXES = frozenset(
    ".3gp .avi .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .webm .wmv".split()
)
_SAMPLES = ("astronaut.png", "camera.png", "motorcycle_left.png")
_UNREAD_SUFFIXES = frozenset(
    ".afphoto .ai .bpg .cin .clip .cur .dcm .dds .dib .djvu .dpx .emf .eps .exr .fits .flif .gpr "
    ".hdr .heics .icns .ico .insp .jng .jxr .kra .mng .ora .pam .pcd .pct .pcx .pfm .pict .psb "
    ".psd .qoi .ras .sgi .svg .svgz .tga .wbmp .wdp .wmf .xbm .xcf .xpm".split()
)
# The library that each of these needs, and the extra that brings it.
_EXTRAS = dict.fromkeys(RAW_SUFFIXES, ("rawpy", "raw")) | {".jxl": ("pillow_jxl", "jxl")}
_TEXT_SUFFIXES = frozenset({".txt", ".caption", ".json", ".xmp"})  # common beside each photo
_PHOTO_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|....ftyp(hei|mif1|avif)", re.DOTALL
)
# Other programs' thumbnails, bins and snapshots, in lower case.
_SYSTEM_FOLDERS = frozenset(
    "__macosx|@eadir|@__thumb|$recycle.bin|recycler|#recycle|@recycle|#snapshot|@recently-snapshot|"
    "system volume information|lost+found|ipod photo cache".split("|")
)
# Folders that a program shows as one file. They hold previews and several versions of each photo.
_BUNDLE_SUFFIXES = tuple(
    ".photoslibrary .photolibrary .migratedphotolibrary .aplibrary .migratedaplibrary .lrdata "
    ".lrcat-data .lrlibrary .cocatalog .fcpbundle .imovielibrary .musiclibrary .tvlibrary".split()
)


def is_inside(path: Path, real_folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(real_folder)


def is_photo_name(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in PHOTO_SUFFIXES


def is_media_name(name: str) -> bool:
    """Whether it names a picture or a video, even of a kind that is not read."""
    kinds = PHOTO_SUFFIXES, RAW_SUFFIXES, _UNREAD_SUFFIXES, _VIDEO_SUFFIXES
    return any(os.path.splitext(name)[1].lower() in suffixes for suffixes in kinds)


def unescaped_name(cell: str) -> str:
    """A CSV file holds a name with control codes, or that is not UTF-8, as a JSON string."""
    with suppress(ValueError):
        if cell.startswith('"') and re.search(r"\\[ubf]", cell):
            return str(json.loads(cell))
    return cell


def check_output(path: Path, overwrite: bool, advice: str = "`overwrite=True`") -> None:
    """Refuse a file for results that would take a photo's place, or cannot be written."""
    if is_media_name(path.name) or is_media_name(os.path.realpath(path)):
        raise CapnetError(f"{path}: that is a photo's name, and photos are never changed")
    check_writable(path, overwrite, advice)


def walk(folder: Path, confined: bool = False) -> Iterator[Path | PhotoError]:
    """The files under `folder` in sorted order, and an error for each unreadable folder.

    Hidden files and other programs' bundles and thumbnails are left out. Links are followed, but
    never to a folder that is walked anyway or that leads back here. If `confined`, a link that
    leads out of `folder` is an error.
    """
    roots = [Path(os.path.realpath(folder))]

    def descend(current: Path) -> Iterator[Path | PhotoError]:
        try:
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
        except OSError as error:
            yield PhotoError(str(current), f"cannot list this folder: {reason(error)}")
            return
        for entry in entries:
            name = entry.name.lower()
            if name.startswith(".") or name in _SYSTEM_FOLDERS or name.endswith(_BUNDLE_SUFFIXES):
                continue
            path = current / entry.name
            if confined and entry.is_symlink() and not is_inside(path, roots[0]):
                yield PhotoError(str(path), LEADS_OUT)
                continue
            try:
                is_folder = entry.is_dir()
            except OSError as error:
                if error.errno == errno.ELOOP:
                    continue
                is_folder = False
            if not is_folder:
                yield path
                continue
            if entry.is_symlink():
                target = Path(os.path.realpath(path))
                if any(target.is_relative_to(r) or r.is_relative_to(target) for r in roots):
                    continue
                roots.append(target)
            yield from descend(path)

    return descend(folder)


def find_photos(
    paths: Iterable[Photo | PhotoError], confined: bool = False
) -> Iterator[Photo | PhotoError]:
    """Each named file, and the photos under each named folder. A JPEG stands for its RAW file."""
    videos, listings = 0, Listings()
    lacking: Counter[str] = Counter()  # by the extra that they need
    unread: Counter[str] = Counter()
    for path in paths:
        if isinstance(path, InMemory | PhotoError) or not os.path.isdir(path):
            yield path
            continue
        for file in walk(Path(path), confined):
            if isinstance(file, PhotoError):
                yield file
            elif (suffix := file.suffix.lower()) in RAW_SUFFIXES and listings.partners(file):
                continue
            elif suffix in _EXTRAS and not importlib.util.find_spec(_EXTRAS[suffix][0]):
                lacking[_EXTRAS[suffix][1]] += 1
            elif suffix in PHOTO_SUFFIXES or suffix in RAW_SUFFIXES:
                yield file
            elif suffix in _VIDEO_SUFFIXES:
                videos += 1
            elif suffix in _UNREAD_SUFFIXES:
                unread[suffix] += 1
            elif suffix not in _TEXT_SUFFIXES and _starts_as_photo(file):
                unread["without a photo's extension"] += 1
    for extra, count in lacking.items():
        advice = f'To read them, run: pip install "capnet[{extra}]"'
        log.warning("passed over %d %s file(s). %s", count, extra.upper(), advice)
    if videos:
        log.warning("passed over %d video(s)", videos)
    if unread:
        kinds = ", ".join(f"{count} {kind}" for kind, count in unread.most_common())
        log.warning("passed over %d picture(s) of other kinds: %s", unread.total(), kinds)


def _starts_as_photo(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():  # opening a pipe would block
            with open(path, "rb") as file:
                return bool(_PHOTO_START.match(file.read(12)))
    return False


def sample_photos() -> list[Path]:
    """The paths of a few real photos."""
    package = importlib.util.find_spec("skimage")
    if package is None or package.origin is None:
        raise CapnetError("the sample photos come with scikit-image: pip install scikit-image")
    return [Path(package.origin).parent / "data" / name for name in _SAMPLES]

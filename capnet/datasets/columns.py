"""Which columns of a table, or fields of a record, hold the photo, the caption and the rest."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from capnet.datasets.rows import SPLIT_NAMES, BadRow, NotCaptionsError, Row, RowStream
from capnet.datasets.values import Record, captions_in, field_names, field_value, photo_name_in
from capnet.errors import CapnetError
from capnet.photos.find import is_photo_name, unescaped_name
from capnet.photos.packed import cell_bytes

log = logging.getLogger(__name__)

# Each in order of preference: a news corpus has both a `caption` and the article's `text`.
_IMAGE_NAMES = (
    "sourcefile filename imagename imagefile imagefilename imagepath filepath image images img "
    "photo picture file path imageid name id".split()
)
_CAPTION_NAMES = (
    "caption sentence text txt description alttext alt comment conversation message prompt "
    "raw".split()
)
_ARTICLE_NAMES = "article articletext story body text content".split()
_FOLDER_NAMES = "filepath imagepath path folder directory dir".split()
_ID_NAMES = "imageid cocoid imgid".split()
_OTHER_SPLIT_NAMES = "setname set subset partition".split()
# Beside one of these, a `prompt` or a `text` is the question and not the caption.
_ANSWER_NAMES = "answer answers response output completion chosen".split()
_DISCARD_FLAGS = ("is_rejected", "is_precanned")  # VizWiz's spam, and its stock sentence
_TRUE = (True, "true", "True", "TRUE", "1")

SAMPLED_RECORDS = 100
_MAX_LISTED = 30
_MAX_HASH_BYTES = 64  # a column of such short binary values holds no photos

# Pairs of a place in the file, and the record there or the error from reading it.
Entries = Iterable[tuple[str, Any]]


@dataclass(frozen=True)
class Fields:
    """The names that one file has for each thing."""

    image: str | None
    captions: tuple[str, ...]
    split: str | None = None
    article: str | None = None
    folder: str | None = None
    image_id: str | None = None

    def read(self, entries: Entries, path: Path) -> RowStream:
        for place, entry in without_discarded(entries, path):
            if isinstance(entry, dict):
                yield from self.rows(entry, path, place)
            elif isinstance(entry, CapnetError):
                yield BadRow.from_error(f"{path}, {place}", entry)
            else:
                yield BadRow(f"{path}, {place}", "not a record")

    def rows(self, record: Record, path: Path, place: str, photo: Path | None = None) -> RowStream:
        """A row for each caption. With `photo`, the record does not have to name one."""
        where = f"{path}, {place}"
        try:
            image = photo.name if photo else self._image(record)
            captions = self._captions(record)
        except (ValueError, RecursionError) as error:
            yield BadRow(where, str(error))
            return
        split = _split_named(record.get(self.split), where) if self.split else None
        image_id = photo_name_in(record.get(self.image_id)) if self.image_id else None
        article = record.get(self.article) if self.article else None
        article = article.strip() if isinstance(article, str) else None
        for caption in captions or [""]:
            yield Row(image, caption, path, place, split, image_id, article, photo)

    def _captions(self, record: Record) -> list[str]:
        values = [field_value(record, name) for name in self.captions]
        if values and all(value is None for value in values):
            raise ValueError(f"needs a caption in {self.captions[0]!r}")
        return captions_in(values)

    def _image(self, record: Record) -> str:
        if self.image is None:
            return ""
        if (name := photo_name_in(field_value(record, self.image))) is None:
            raise ValueError(f"needs the name of one photo in {self.image!r}")
        name = re.sub(r"#\d+$", "", unescaped_name(name))  # Flickr8k numbers its captions
        folder = record.get(self.folder) if self.folder else None
        if not name or not isinstance(folder, str) or re.search(r"[/\\]", name):
            return name
        if is_photo_name(folder):  # the whole path, beside the bare name
            return folder if folder.endswith(name) else name
        return f"{folder}/{name}" if folder else name


@dataclass(frozen=True)
class Columns:
    """What a reader looks for: the columns that the user named, or else those with usual names."""

    image: str | None = None
    caption: str | None = None
    needs_image: bool = True
    stories: bool = False  # photos with their articles, which need no caption

    @property
    def any_named(self) -> bool:
        return self.image is not None or self.caption is not None

    def has_text_among(self, names: Sequence[str]) -> bool:
        """Whether a header could have the text's column. If not, its rows need not be read."""
        outermost = self.caption and self.caption.partition(".")[0]
        lenient = (
            replace(self, image=None, caption=name, needs_image=False)
            for name in {self.caption, outermost}
        )
        return any(columns.find([dict.fromkeys(names)]) for columns in lenient)

    def find(self, records: Sequence[Record]) -> Fields | None:
        """The fields that `records` share, or None if they are not clear."""
        sample = _first_values(records)
        by_plain_name = {_plain(name): name for name in reversed(sample)}

        def known(names: Iterable[str], taken: Iterable[str | None] = ()) -> list[str]:
            present = (by_plain_name[name] for name in names if name in by_plain_name)
            return [name for name in present if name not in taken]

        def named(name: str) -> list[str]:
            if name in sample or any(field_value(record, name) is not None for record in records):
                return [name]
            return known([_plain(name)])

        if self.caption is not None:
            captions = named(self.caption)
        else:
            captions = [] if self.stories else _caption_fields(sample, bool(known(_ANSWER_NAMES)))
        if self.image is not None:
            images = named(self.image)
        else:
            images = _image_fields(sample, known(_IMAGE_NAMES, captions), captions)
        articles = known(_ARTICLE_NAMES, captions)
        if not (articles if self.stories else captions):
            return None
        if not images and (self.needs_image or self.image is not None):
            return None
        splits = known(["split"]) + [
            name for name in known(_OTHER_SPLIT_NAMES) if str(sample[name]).lower() in SPLIT_NAMES
        ]
        return Fields(
            image=_first(images),
            captions=() if self.stories else tuple(captions),
            split=None if self.stories else _first(splits),
            article=_first(articles),
            folder=None if self.image else _first(known(_FOLDER_NAMES, images[:1])),
            image_id=_first(known(_ID_NAMES)),
        )

    def unclear(self, where: Path | str, records: Sequence[Record]) -> NotCaptionsError:
        """The error for a file in which `find` finds nothing."""
        names = [name for name in field_names(_first_values(records)) if name]
        listed = ", ".join(repr(name[:60]) for name in names[:_MAX_LISTED])
        if len(names) > _MAX_LISTED:
            listed += f" and {len(names) - _MAX_LISTED} more"
        for name in (self.image, None if self.stories else self.caption):
            if name is not None and not Columns(caption=name, needs_image=False).find(records):
                others = f"The columns are {listed}" if names else "It has no named columns"
                return NotCaptionsError(f"{where}: there is no column {name!r}. {others}")
        if not names:
            wanted = "stories" if self.stories else "captions"
            return NotCaptionsError(f"{where}: no {wanted} found")
        if self.stories:
            advice = (
                "Stories need a header such as `image,text`, or fields of those names. For the "
                "photo, `image_column` can name another"
            )
        else:
            advice = "Name the photo's with `image_column` and the caption's with `caption_column`"
        return NotCaptionsError(f"{where}: the columns are not clear: {listed}. {advice}")


def without_discarded(entries: Entries, path: Path) -> Entries:
    """Leave out the records that the dataset's makers flagged."""
    discarded = 0
    for place, entry in entries:
        if isinstance(entry, dict) and any(entry.get(flag) in _TRUE for flag in _DISCARD_FLAGS):
            discarded += 1
        else:
            yield place, entry
    if discarded:
        flags = " or ".join(_DISCARD_FLAGS)
        log.info("%s: left out %d caption(s) marked %s", path, discarded, flags)


def _split_named(value: object, where: str) -> str | None:
    name = "" if value is None else str(value).strip().lower()
    if name and name not in SPLIT_NAMES:
        raise CapnetError(f"{where}: the split is {value!r}, not train, dev (or val) or test")
    return SPLIT_NAMES.get(name)


def _first_values(records: Iterable[Record]) -> Record:
    """Every field of any record, with the first value that it has."""
    sample: Record = {}
    for record in records:
        for name, value in record.items():
            if sample.get(name) in (None, "", []):
                sample[name] = value
    return sample


def _caption_fields(sample: Record, has_answer: bool) -> list[str]:
    plain_names = {name: _plain(name) for name in sample}
    for kind in _CAPTION_NAMES:
        pattern = re.compile(rf"(image|photo)?{kind}s?(text|str|raw)?\d*")
        names = [name for name, plain in plain_names.items() if pattern.fullmatch(plain)]
        if kind != "caption":  # `comments` may be a count, `alt` an altitude and `raw` a file
            names = [name for name in names if not _is_number_or_file(sample[name])]
        if names and not (has_answer and kind in ("text", "prompt")):
            return names
    return []


def _image_fields(sample: Record, known: list[str], captions: list[str]) -> list[str]:
    """Photos come first, then their file names, then ids. `known` have a photo's usual names."""
    if "caption_str" in captions and "image_name" in known:
        return ["image_name"]  # TextCaps' `image_path` has folders that its download lacks
    unknown = [name for name in sample if name not in known and name not in captions]
    if packed := [name for name in known if cell_bytes(sample[name])]:
        return packed
    if packed := [name for name in unknown if _is_packed_photo(sample[name])]:
        return packed if len(packed) == 1 else []
    if file_names := [name for name in known if _is_photo_name(sample[name])]:
        return file_names
    if any(_plain(name) not in ("id", "name") for name in known):
        return known
    file_names = [name for name in unknown if _is_photo_name(sample[name])]
    return [] if len(file_names) > 1 else file_names or known


def _is_packed_photo(value: Any) -> bool:
    return len(cell_bytes(value) or b"") > _MAX_HASH_BYTES


def _is_photo_name(value: Any) -> bool:
    name = photo_name_in(value) or ""
    return is_photo_name(name) and "://" not in name


def _is_number_or_file(value: Any) -> bool:
    if isinstance(value, str):
        return re.fullmatch(r"[-+\d.,]+|\S+\.\w{3,4}", value) is not None
    return isinstance(value, int | float)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _first(names: list[str]) -> str | None:
    return names[0] if names else None

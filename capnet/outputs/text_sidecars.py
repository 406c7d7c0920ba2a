"""A text file beside each photo, as trainers of image models read them."""

import os
import re
from pathlib import Path

from capnet.captions import DoubtPolicy
from capnet.errors import CapnetError
from capnet.outputs.sidecars import (
    SidecarWriter,
    WriteOptions,
    check_not_photo,
    sidecar_path,
    warn_if_name_is_shared,
)
from capnet.photos.find import is_media_name
from capnet.storage.files import MAX_DOCUMENT_BYTES, read_bytes
from capnet.storage.writing import write_bytes


class TextSidecars(SidecarWriter):
    def __init__(self, options: WriteOptions, doubt: DoubtPolicy) -> None:
        super().__init__(options, doubt)
        extension = options.sidecar_extension
        self._suffix = ".txt" if extension is None else _checked_suffix(extension)

    def _why_keep(self, photo: Path, before_writing: bool) -> str | None:
        path = self._path(photo)
        if self._options.append or not _losslessly(path)[0].strip("\ufeff \t\r\n"):
            return None
        advice = "Add `overwrite=True`, `append=True` or `skip_existing=True`"
        return f"{path}: it has a description. {advice}"

    def _write_one(self, photo: Path, text: str, keywords: tuple[str, ...]) -> bool:
        if self._options.sidecar_name != "full":
            warn_if_name_is_shared(photo, self._suffix, self._listings)
        check_not_photo(path := self._path(photo))
        before, codec = _losslessly(path) if self._options.append else ("", "utf-8")
        if "\0" in before:
            raise CapnetError(f"{path}: not text in an encoding that capnet reads")
        if not text.isascii() and re.search("[\udc80-\udcff]", before):
            raise CapnetError(f"{path}: it is not UTF-8, so only ASCII can be added to it")
        if (after := _with_caption(before, text)) != before:
            write_bytes(path, after.encode(codec, "surrogateescape"))
        return after != before

    def _path(self, photo: Path) -> Path:
        return sidecar_path(photo, self._suffix, self._options.sidecar_name, self._listings)


def _with_caption(text: str, caption: str) -> str:
    """On the first line, which is all that kohya's trainers read, unless `text` has it already."""
    if re.search(rf"(?<!\w){re.escape(caption.strip())}(?!\w)", text):
        return text
    first_line = re.search(r"[^\s\ufeff]([^\r\n]*\S)?", text)
    if first_line is None:
        return re.sub("^\ufeff?", lambda mark: f"{mark[0]}{caption}\n", text)
    separator = " " if first_line[0].endswith(tuple(",;:.!?")) else ", "
    end = first_line.end()
    return text[:end] + separator + caption + (text[end:] or "\n")


def _losslessly(path: Path) -> tuple[str, str]:
    """Its text, and a codec that gives every byte back. No encoding is guessed."""
    check_not_photo(path)
    content = read_bytes(path, MAX_DOCUMENT_BYTES) if os.path.isfile(path) else b""
    codec = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(content[:2], "utf-8")
    try:
        return content.decode(codec, "surrogateescape"), codec
    except UnicodeError:
        return "\0", codec


def _checked_suffix(extension: object) -> str:
    if not (isinstance(extension, str) and re.fullmatch(r"\.?[\w-]+(\.[\w-]+)*", extension)):
        raise CapnetError(f"`sidecar_extension` is {extension!r}, but should be like .caption")
    suffix = "." + extension.removeprefix(".")
    if is_media_name(f"photo{suffix}") or suffix.lower().endswith(".xmp"):
        raise CapnetError(f"`sidecar_extension` is {extension!r}, which is not for text files")
    return suffix

"""A text file beside each photo, as trainers of image models read them."""

import os
import re
from contextlib import suppress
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
from capnet.storage.files import MAX_DOCUMENT_BYTES, decode_text, read_bytes, write_bytes


class TextSidecars(SidecarWriter):
    def __init__(self, options: WriteOptions, doubt: DoubtPolicy) -> None:
        super().__init__(options, doubt)
        extension = options.sidecar_extension
        self._suffix = ".txt" if extension is None else _checked_suffix(extension)
        self._naming = options.sidecar_name or "stem"

    def _why_keep(self, photo: Path) -> str | None:
        content = _content(path := self._path(photo))
        with suppress(CapnetError):  # bytes that are no text are not capnet's to replace either
            if self._options.append or not _text(content, path).strip():
                return None
        advice = "Add `overwrite=True`, `append=True` or `skip_existing=True`"
        return f"{path}: it has a description. {advice}"

    def _write_one(self, photo: Path, text: str, keywords: tuple[str, ...]) -> bool:
        if self._naming == "stem":
            warn_if_name_is_shared(photo, self._suffix, self._listings)
        check_not_photo(path := self._path(photo))
        before = _text(_content(path), path) if self._options.append else ""
        if (after := _with_caption(before, text)) != before:
            write_bytes(path, after.encode())
        return after != before

    def _path(self, photo: Path) -> Path:
        return sidecar_path(photo, self._suffix, self._naming, self._listings)


def _with_caption(text: str, caption: str) -> str:
    """On the first line, which is all that kohya's trainers read, unless `text` has it already."""
    if not text.strip():
        return f"{caption}\n"
    if re.search(rf"(?<!\w){re.escape(caption.strip())}(?!\w)", text):
        return text
    first_line = re.split(r"[\r\n]", text.lstrip(), maxsplit=1)[0]
    rest = text.lstrip().removeprefix(first_line)
    separator = " " if first_line.rstrip().endswith(tuple(",;:.!?")) else ", "
    return first_line.rstrip() + separator + caption + (rest or "\n")


def _content(path: Path) -> bytes:
    check_not_photo(path)
    return read_bytes(path, MAX_DOCUMENT_BYTES) if os.path.isfile(path) else b""


def _text(content: bytes, path: Path) -> str:
    return decode_text(content, path)[0] if content else ""


def _checked_suffix(extension: object) -> str:
    if not (isinstance(extension, str) and re.fullmatch(r"\.?[\w-]+(\.[\w-]+)*", extension)):
        raise CapnetError(f"`sidecar_extension` is {extension!r}, but should be like .caption")
    suffix = "." + extension.removeprefix(".")
    if is_media_name(f"photo{suffix}") or suffix.lower().endswith(".xmp"):
        raise CapnetError(f"`sidecar_extension` is {extension!r}, which is not for text files")
    return suffix

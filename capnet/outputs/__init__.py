"""Writing captions out. A new format is a class and a line in the table."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from capnet.captions import DoubtPolicy
from capnet.errors import CapnetError
from capnet.outputs.documents import Coco, Gallery
from capnet.outputs.embedding import EmbeddingWriter
from capnet.outputs.lines import Csv, FileFormat, JsonLines, Text
from capnet.outputs.sidecars import SidecarWriter, TextSidecars, WriteOptions
from capnet.outputs.streams import AppendingWriter, StreamWriter
from capnet.outputs.xmp_edits import XmpSidecars
from capnet.photos.find import check_output
from capnet.storage.writing import locked
from capnet.text.template import Template

FORMATS: dict[str, type[FileFormat] | type[SidecarWriter]] = {
    "text": Text,
    "jsonl": JsonLines,
    "csv": Csv,
    "coco": Coco,
    "html": Gallery,
    "txt": TextSidecars,
    "xmp": XmpSidecars,
}

_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".json": "coco",
    ".html": "html",
    ".htm": "html",
    ".xmp": "xmp",
}

# The formats that each option is for. Without a format, an option of only one chooses that one.
_FORMATS_OF_OPTION = {
    "embed": ["xmp"],
    "refresh": ["xmp"],
    "append": ["txt"],
    "sidecar_extension": ["txt"],
    "sidecar_name": ["txt", "xmp"],
}

Writer = StreamWriter | AppendingWriter | SidecarWriter


@contextmanager
def open_writer(
    format_name: str | None, path: Path | None, doubt: DoubtPolicy, **given: Any
) -> Iterator[Writer]:
    """What could not be written is refused here, before any photo is read."""
    options = WriteOptions(**given)
    name = format_name or _implied_format(path, options)
    _check_options(name, options)
    format_class = EmbeddingWriter if options.embed else FORMATS[name]
    if issubclass(format_class, SidecarWriter):
        if path:
            raise CapnetError(
                f'`format="{name}"` writes a file beside each photo, and takes no `output`'
            )
        with closing(format_class(options, doubt)) as writer:
            yield writer
        return
    kind = format_class(with_keywords=options.keywords is not None)
    overwrite, skip_existing = options.overwrite, options.skip_existing
    if path is None:
        if skip_existing:
            raise CapnetError('`skip_existing` needs `output`, or `format="txt"` or xmp')
        yield StreamWriter(kind, None, doubt, skip_existing=False)
        return
    check_output(path, overwrite=True)
    if skip_existing and not kind.tail:
        yield AppendingWriter(kind, path, doubt)
        return
    with locked(path, wait_seconds=0):
        # Only now can no other run make the file between this look and the write.
        check_output(path, overwrite or skip_existing, "`overwrite=True` or `skip_existing=True`")
        yield StreamWriter(kind, path, doubt, skip_existing)


def _implied_format(path: Path | None, options: WriteOptions) -> str:
    if path:
        return _BY_SUFFIX.get(path.suffix.lower(), "text")
    for option, formats in _FORMATS_OF_OPTION.items():
        if getattr(options, option) and len(formats) == 1:
            return formats[0]
    return "text"


def _check_options(name: str, options: WriteOptions) -> None:
    if name not in FORMATS:
        raise CapnetError(f"`format` is {name!r}, but should be one of {', '.join(FORMATS)}")
    if options.sidecar_name not in (None, "full", "stem"):
        raise CapnetError(f'`sidecar_name` is {options.sidecar_name!r}, not "full" or "stem"')
    for option, formats in _FORMATS_OF_OPTION.items():
        if getattr(options, option) and name not in formats:
            wanted = " and ".join([f'`format="{formats[0]}"`', *formats[1:]])
            raise CapnetError(f"`{option}` is for {wanted}")
    for option in ("skip_existing", "refresh", "append"):
        if options.overwrite and getattr(options, option):
            raise CapnetError(f"`overwrite` replaces results and `{option}` keeps them; choose one")
    if options.append and options.skip_existing:
        raise CapnetError("`append` adds to the files that `skip_existing` passes over; choose one")
    is_in_text = Template(options.template).has_keywords
    if options.keywords is not None and name in ("coco", "html", "txt") and not is_in_text:
        raise CapnetError(f"{name} has no field for `keywords`. Put {{keywords}} in a `template`")

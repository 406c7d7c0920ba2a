"""Writing captions out. A new format is a function and a line in the table."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from capnet.errors import CapnetError
from capnet.images import is_photo_name
from capnet.outputs.lines import Doubt, json_line, text_lines
from capnet.progress import around_bars
from capnet.storage import atomic_write

if TYPE_CHECKING:
    from capnet.captioner import Caption

FORMATS: dict[str, Callable[[Caption, Doubt], str]] = {"text": text_lines, "jsonl": json_line}


def check_output(path: Path | None, overwrite: bool) -> None:
    if path is None:
        return
    if is_photo_name(path.name):
        raise CapnetError(
            f"{path}: that is a photo's name. --output takes the file for the captions"
        )
    if os.path.lexists(path) and not overwrite:
        raise CapnetError(f"{path}: the file exists. Add --overwrite to replace it")


def write_captions(
    captions: Iterable[Caption], format_name: str | None, path: Path | None, doubt: Doubt
) -> None:
    """Write UTF-8 to standard output as results come, or to a file that appears once whole."""
    by_suffix = "jsonl" if path and path.suffix.lower() == ".jsonl" else "text"
    pieces = (FORMATS[format_name or by_suffix](caption, doubt) for caption in captions)
    if path is None:
        for piece in pieces:
            with around_bars():
                sys.stdout.write(piece)
                sys.stdout.flush()
    else:
        with atomic_write(path) as file:
            file.writelines(piece.encode() for piece in pieces)

"""The formats with one line for each result."""

import csv
import io
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from capnet.captions import Caption, DoubtPolicy
from capnet.photos.find import unescaped_name

# What would break a line or a column, drive a terminal, or is no text at all.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_UNSAFE_IN_CSV = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
_FORMULA = re.compile(r"\A(?=[\t\r\n]|\s*[=+@-])")


class ExistingResults(NamedTuple):
    """What an earlier run left in a file."""

    images: list[str]
    text: str  # up to the end of its last whole result
    separator: str = ""  # what must stand between that and the next result


class FileFormat(ABC):
    """A format that holds all results. One without a tail can grow in place."""

    separator = ""

    def __init__(self, *, with_keywords: bool = False) -> None:
        self.with_keywords = with_keywords

    def head(self) -> str:
        return ""

    def tail(self) -> str:
        return ""

    @abstractmethod
    def record(self, caption: Caption, doubt: DoubtPolicy) -> str:
        """The text for one photo, or nothing to leave it out."""

    @abstractmethod
    def read_existing(self, text: str) -> ExistingResults:
        """Raises ValueError if `text` is not in this format."""


class Text(FileFormat):
    def record(self, caption: Caption, doubt: DoubtPolicy) -> str:
        lines = []
        for ranked in (caption, *caption.alternatives):
            marks = ["doubtful"] if doubt.is_doubtful(ranked) else []
            if self.with_keywords:
                marks.append(f"keywords: {', '.join(ranked.keywords)}")
            lines.append(tab_separated(caption.image, doubt.shown_text(ranked), *marks))
        return "".join(lines)

    def read_existing(self, text: str) -> ExistingResults:
        def image(line: str) -> str:
            name = line[: line.index("\t")]
            return json.loads(name) if name.startswith('"') else name

        return _read_lines(text, image, first_line_start=r".*[\t/\\]")


class JsonLines(FileFormat):
    def record(self, caption: Caption, doubt: DoubtPolicy) -> str:
        record = {"image": caption.image, **_fields(caption, doubt), "kind": caption.kind}
        if self.with_keywords:
            record["keywords"] = caption.keywords
        if caption.alternatives:
            record["alternatives"] = [_fields(other, doubt) for other in caption.alternatives]
        return as_json(record) + "\n"

    def read_existing(self, text: str) -> ExistingResults:
        return _read_lines(
            text, lambda line: json.loads(line)["image"], r'\{("i|"?$)', self_closing=True
        )


class Csv(FileFormat):
    def head(self) -> str:
        last = ",keywords" if self.with_keywords else ""
        return f"image,caption,confidence,logprob,rank,doubtful{last}\n"

    def record(self, caption: Caption, doubt: DoubtPolicy) -> str:
        """A cell that a spreadsheet would run gets `./` if it is a path, or else `'`."""
        name = _FORMULA.sub("./", caption.image or "")
        if _UNSAFE_IN_CSV.search(name):
            name = as_json(name)
        rows = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        for rank, ranked in enumerate((caption, *caption.alternatives), 1):
            cells = name, _FORMULA.sub("'", doubt.shown_text(ranked))
            numbers = round(ranked.confidence, 4), round(ranked.logprob, 4), rank
            keywords = [_FORMULA.sub("'", ", ".join(ranked.keywords))] if self.with_keywords else []
            rows.writerow([*cells, *numbers, int(doubt.is_doubtful(ranked)), *keywords])
        return text.getvalue()

    def read_existing(self, text: str) -> ExistingResults:
        if self.head().startswith(text):
            return ExistingResults([], "")
        header = text.removeprefix("\ufeff").partition("\n")[0]
        if re.sub(r'["\r]', "", header) != self.head().strip():
            raise ValueError(f"line 1 is not {self.head().strip()}")
        # A last row that has its last cell is whole, with or without a line end.
        ending = r'(?:[01]|"[01]"|"?doubtful"?)'
        if self.with_keywords:
            ending = rf'{ending},(?:"[^"]*"|keywords)'
        lines = re.findall(rf"(?m)^(?:.*\n|.*,{ending}\Z)", text)
        images, whole_lines = [], 1
        rows = csv.reader(lines[1:])
        try:
            for cells in rows:
                line_number = rows.line_num + 1
                if len(cells) == len(self.head().split(",")):
                    if cells[0]:  # a spreadsheet saves an empty row as commas
                        images.append(unescaped_name(cells[0]))
                    whole_lines = line_number
                elif "".join(cells).strip() and line_number < len(lines):
                    raise ValueError(f"line {line_number} has {len(cells)} column(s)")
        except csv.Error as error:
            raise ValueError(f"line {rows.line_num + 1} is not a result") from error
        return _existing(images, "".join(lines[:whole_lines]))


def _read_lines(
    text: str, image: Callable[[str], str], first_line_start: str, self_closing: bool = False
) -> ExistingResults:
    """`first_line_start` tells a first line that was cut short from another program's file.

    A `self_closing` result, such as a JSON object, is whole even without its line end.
    """

    def read(line: str, number: int) -> list[str]:
        try:
            return [os.fspath(image(line.removeprefix("\ufeff")))] if line.strip() else []
        except (ValueError, LookupError, TypeError) as error:
            raise ValueError(f"line {number} is not a result") from error

    *lines, last_line = text.split("\n")
    images = [name for number, line in enumerate(lines, 1) for name in read(line, number)]
    with suppress(ValueError):
        if self_closing:
            return _existing(images + read(last_line, len(lines) + 1), text)
    if "\r" in last_line[:-1] or not (lines or re.match(first_line_start, last_line)):
        raise ValueError(f"line {len(lines) + 1} is not a result")
    return _existing(images, text.removesuffix(last_line))


def _existing(images: list[str], text: str) -> ExistingResults:
    """An editor may have saved `text` without its last line end."""
    return ExistingResults(images, text, "\n" if text and not text.endswith("\n") else "")


def one_line(text: str) -> str:
    return _UNSAFE.sub(" ", text)


def xml_safe(text: str) -> str:
    """As `one_line`, but line breaks stay."""
    return "\n".join(map(one_line, text.splitlines()))


def tab_separated(image: str | None, *columns: str) -> str:
    """`path<TAB>caption`. A path that would not survive that is written as a JSON string."""
    name = image or ""
    if _UNSAFE.search(name) or name.startswith('"'):
        name = as_json(name)
    return "\t".join([name, *map(one_line, columns)]) + "\n"


def _fields(caption: Caption, doubt: DoubtPolicy) -> dict[str, Any]:
    fields = {
        "caption": doubt.shown_text(caption),
        "logprob": round(caption.logprob, 4),
        "confidence": round(caption.confidence, 4),
        "finished": caption.finished,
    }
    if doubt.min_confidence is not None:
        fields["doubtful"] = doubt.is_doubtful(caption)
    return fields


def as_json(value: object) -> str:
    return _UNSAFE.sub(lambda m: f"\\u{ord(m[0]):04x}", json.dumps(value, ensure_ascii=False))

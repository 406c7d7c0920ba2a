"""The formats with one line for each result."""

import csv
import glob
import io
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from capnet.captions import Caption, DoubtPolicy
from capnet.photos.find import is_media_name, unescaped_name

# What would break a line or a column, drive a terminal, or is no text at all.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_UNSAFE_IN_CSV = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
_FORMULA = re.compile(r"\A(?=[\t\r\n]|\s*[=+@-])")
_JSON_TEXT, _CSV_TEXT = r'"(?:[^"\\]|\\.)*"', r'"(?:[^"]|"")*"'


class ExistingResults(NamedTuple):
    """What an earlier run left in a file."""

    images: list[str]
    text: str  # up to the end of its last whole result
    separator: str = ""  # what must stand between that and the next result
    tail: str = ""  # what follows the results


class FileFormat(ABC):
    """A format that holds all results. One without a tail can grow in place."""

    head = separator = tail = ""  # before, between and after the records

    def __init__(self, *, with_keywords: bool = False) -> None:
        self.with_keywords = with_keywords

    def is_own(self, results: ExistingResults) -> bool:
        """Whether capnet wrote a file that reads as this format."""
        return True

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

        def is_cut(line: str) -> bool:
            """It stops inside the path of a real file. With a caption, it may be a person's."""
            name, _, caption = line.removeprefix("\ufeff").partition("\t")
            start = re.split(r'[\\"\udc80-\udcff]', name.removeprefix('"'))[0]
            return not caption and any(glob.iglob(f"{glob.escape(start)}*"))

        return _read_lines(text, image, is_cut)

    def is_own(self, results: ExistingResults) -> bool:
        names = results.images
        return not names or any(is_media_name(name) or os.path.isfile(name) for name in names)


class JsonLines(FileFormat):
    def record(self, caption: Caption, doubt: DoubtPolicy) -> str:
        record = {"image": caption.image, **_fields(caption, doubt), "kind": caption.kind}
        if self.with_keywords:
            record["keywords"] = caption.keywords
        if caption.alternatives:
            record["alternatives"] = [_fields(other, doubt) for other in caption.alternatives]
        return as_json(record) + "\n"

    def read_existing(self, text: str) -> ExistingResults:
        record = rf'\{{"image": {_JSON_TEXT}, "caption": {_JSON_TEXT}, "logprob": [^\r]*\n'

        def is_cut(line: str) -> bool:
            with suppress(ValueError):
                return json.loads(line) is None
            return _is_start_of(record, line)

        return _read_lines(text, lambda line: json.loads(line)["image"], is_cut)

    def is_own(self, results: ExistingResults) -> bool:
        return not results.images or '"logprob"' in results.text


class Csv(FileFormat):
    def __init__(self, *, with_keywords: bool = False) -> None:
        super().__init__(with_keywords=with_keywords)
        last = ",keywords" if with_keywords else ""
        self.head = f"image,caption,confidence,logprob,rank,doubtful{last}\n"

    def record(self, caption: Caption, doubt: DoubtPolicy) -> str:
        """A cell that a spreadsheet would run gets `./` if it is a path, or else `'`."""
        name = _FORMULA.sub("./", caption.image or "")
        if _UNSAFE_IN_CSV.search(name):
            name = as_json(name)
        rows = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        for rank, ranked in enumerate((caption, *caption.alternatives), 1):
            cells = name, spreadsheet_text(doubt.shown_text(ranked))
            numbers = round(ranked.confidence, 4), round(ranked.logprob, 4), rank
            keywords = [spreadsheet_text(", ".join(ranked.keywords))] if self.with_keywords else []
            rows.writerow([*cells, *numbers, int(doubt.is_doubtful(ranked)), *keywords])
        return text.getvalue()

    def read_existing(self, text: str) -> ExistingResults:
        if self.head.startswith(text):
            return ExistingResults([], "")
        header = text.removeprefix("\ufeff").partition("\n")[0]
        if re.sub(r'["\r]', "", header) != self.head.strip():
            raise ValueError(f"line 1 is not {self.head.strip()}")
        record = (
            rf"{_CSV_TEXT},{_CSV_TEXT}(,[-\de.]+){{3}},[01]" + f",{_CSV_TEXT}" * self.with_keywords
        )
        lines = re.findall(r".*\n|.+", text)
        images, rows, start = [], csv.reader(lines), 0
        try:
            for cells in rows:
                if rows.line_num == len(lines) and _is_start_of(record, "".join(lines[start:])):
                    break
                if "".join(cells).strip():  # a spreadsheet saves an empty row as commas
                    if len(cells) != len(self.head.split(",")):
                        raise ValueError(f"line {rows.line_num} has {len(cells)} column(s)")
                    images.append(unescaped_name(cells[0]))
                start = rows.line_num
        except csv.Error as error:
            raise ValueError(f"line {rows.line_num} is not a result") from error
        return _existing(images[1:], "".join(lines[:start]))


def _read_lines(
    text: str, image: Callable[[str], str], is_cut: Callable[[str], bool]
) -> ExistingResults:
    """`is_cut` tells a last line that a killed run left from one saved without its line end."""
    lines, images = text.split("\n"), []
    if lines[-1].strip() and is_cut(lines[-1]):
        text = text.removesuffix(lines.pop())
    for number, line in enumerate(lines, 1):
        try:
            if "\r" in line[:-1]:
                raise ValueError
            if line.strip():
                images.append(os.fspath(image(line.removeprefix("\ufeff"))))
        except (ValueError, LookupError, TypeError) as error:
            raise ValueError(f"line {number} is not a result") from error
    return _existing(images, text)


def _is_start_of(pattern: str, text: str) -> bool:
    import regex  # `re` has no partial matches

    return bool((match := regex.fullmatch(pattern, text, partial=True)) and match.partial)


def _existing(images: list[str], text: str) -> ExistingResults:
    """An editor may have saved `text` without its last line end."""
    return ExistingResults(images, text, "\n" if text and not text.endswith("\n") else "")


def spreadsheet_text(text: str) -> str:
    """So that no spreadsheet takes it for a formula."""
    return _FORMULA.sub("'", text)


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

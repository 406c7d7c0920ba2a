"""A copy of a page that parsers can read, and that tells where its images stand.

Parsers say what is an image and what is a code sample, but not where it stands, and template code
confuses them. So every place that looks like an image is marked, template code gives way to plain
words, the copy is parsed, and the marks that come out as images are kept.
"""

import re
import uuid
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from capnet.alt.missing import MissingAlt

MARK = f"capnet{uuid.uuid4().hex[:12]}"  # which no page holds
_PLACEHOLDER = re.compile(rf"{MARK}s(\d+)s")

_FRONT_MATTER = re.compile(
    r"""\A(---|\+\+\+)[ \t]*+(?=[\r\n]\s*+([\w#"'\[]|\1)).*?[\r\n]\1[ \t]*+(?![^\r\n])""", re.DOTALL
)


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Of edits that overlap, the one that starts first holds, and then the longest."""
    pieces, copied = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if start >= copied:
            pieces += [text[copied:start], replacement]
            copied = end
    return "".join([*pieces, text[copied:]])


class Placeholders:
    """Plain words in the place of code, some of which is an image that lacks alt text."""

    def __init__(self) -> None:
        self._codes: list[str] = []
        self._images: dict[int, MissingAlt] = {}

    def replace(self, code: re.Match[str], image: MissingAlt | None = None) -> Edit:
        return Edit(*code.span(), self.word(code[0], image))

    def word(self, code: str, image: MissingAlt | None = None) -> str:
        number = len(self._codes)
        self._codes.append(code)
        if image:
            self._images[number] = image
        return f"{MARK}s{number}s"

    def images_in(self, text: str) -> Iterator[MissingAlt]:
        numbers = map(int, _PLACEHOLDER.findall(text))
        return (self._images[number] for number in numbers if number in self._images)

    def restored(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda word: self._codes[int(word[1])], text)


def without_placeholders(text: str) -> str:
    return _PLACEHOLDER.sub(" ", text)


def front_matter(text: str) -> str:
    """With its fences, or nothing."""
    return match[0] if (match := _FRONT_MATTER.match(text)) else ""

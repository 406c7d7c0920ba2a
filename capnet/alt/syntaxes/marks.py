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
from capnet.markup.markdown import front_matter

MARK = f"capnet{uuid.uuid4().hex[:12]}"  # which no page holds
_PLACEHOLDER = re.compile(rf"{MARK}s(\d+)s")
_ANY_MARK = re.compile(rf"{MARK}\w\d+s?")
_TAG_IN_SETTING = re.compile(r"""<img\s(?![^<>]*\balt\s*=)(?:[^<>]*?src=\\?["']?([^\s"'\\>]*))?""")


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Of edits that overlap, the one that starts first wins, and then the longest."""
    pieces, copied = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if start >= copied:
            pieces += [text[copied:start], replacement]
            copied = end
    return "".join([*pieces, text[copied:]])


class MarkedCopy:
    """Collects edits to `original`. A placeholder is a plain word that stands for some code."""

    def __init__(self, original: str) -> None:
        self.original = original
        self._edits: list[Edit] = []
        self._codes: list[str] = []  # by the number of their placeholder, as are the images
        self._images: list[MissingAlt | None] = []
        # Front matter is not part of the page, but themes print settings such as `excerpt`.
        if settings := front_matter(original):
            obstacle = "in the front matter, which is not changed"
            words = [
                self.placeholder(MissingAlt(tag.start(), tag[1] or "", obstacle=obstacle))
                for tag in _TAG_IN_SETTING.finditer(settings)
            ]
            self.replace(0, len(settings), " ".join(words) + "\n")

    def text(self) -> str:
        return edited(self.original, self._edits)

    def replace(self, start: int, end: int, replacement: str) -> None:
        self._edits.append(Edit(start, end, replacement))

    def hide(self, code: re.Match[str], image: MissingAlt | None = None) -> None:
        self.replace(*code.span(), self.placeholder(image, code[0]))

    def placeholder(self, image: MissingAlt | None = None, code: str = "") -> str:
        """`image` is the one without alt text that the code draws, if any."""
        self._codes.append(code)
        self._images.append(image)
        return f"{MARK}s{len(self._codes) - 1}s"

    def images_in(self, text: str) -> Iterator[MissingAlt]:
        return filter(None, (self._images[int(number)] for number in _PLACEHOLDER.findall(text)))

    def restored(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda word: self._codes[int(word[1])], text)


def without_marks(text: str) -> str:
    return _ANY_MARK.sub(" ", text)

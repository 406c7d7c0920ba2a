"""The alt text of a logo, chart or screenshot: its kind, and its largest text."""

import logging
import re
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from PIL import Image, ImageOps

from capnet.captions import Caption
from capnet.errors import CapnetError, optional
from capnet.photos.load import decode_photo, read_photo_bytes
from capnet.photos.svg import is_svg, svg_title

log = logging.getLogger(__name__)

_QUOTED_KINDS = ("logo", "chart", "screenshot")
_SIDE = 1024  # the longest that is searched for text
_MARGIN = 32  # text that touches the picture's edge is not found
_LEAST_CONFIDENCE = 0.9  # of the recogniser, in a line
_SAME_SIZE = 0.8  # sizes within this ratio count as one
_MOST_READ = 24  # lines; reading costs more than finding
_LONGEST_HEADING = 3  # lines
_LONGEST_LABEL = 2  # words
_LABELS = 3
_LONGEST_QUOTE = 100  # characters
_WORD = re.compile(r"[^\W\d_]{3}|[^\W\d_a-z][^\W\d_]")  # "Go", but not a formula's "if"
# An e-mail address, a phone or card number, or a key: what a page must not publish as text.
_PRIVATE = re.compile(
    r"""
    \w@\w | \w\ ?@\ ?[\w-]+\.
    | (?<!\d) (?!(?:(?:19|20)\d\d\D*){2}(?!\d) | \d{4}-\d\d-\d\d)  # but for years and dates,
      \d(?:[\ ()./-]{0,2}\d){6}                                    # seven digits or more
    | [*\u2022]{4}\W*\d\d
    | (?a: (?=[\w+/=-]*\d)[\w+/=-]{16} | [\w+/=-]{28} )
    | (?i: \b(?:password|passcode|pin|secret|token|key)\s*[:=]\s*\S )
    """,
    re.VERBOSE,
)
_MENU = re.compile(r"File Edit\b.*|.*\bEdit View\b.*|((File|Edit|View|Tools|Window|Help) ?)+")


@dataclass(frozen=True)
class TextLine:
    text: str
    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def size(self) -> float:
        """The font's size, estimated from the width of a letter: a box's height is too rough.

        Short lines have wide margins, and are seldom titles. Adding to the length allows for both.
        The height only bounds it, for a legend whose words are far apart.
        """
        return min((self.right - self.left) / (len(self.text) + 3), 0.45 * self.height)

    @property
    def is_label(self) -> bool:
        return len(self.text.split()) <= _LONGEST_LABEL

    def is_level_with(self, other: "TextLine") -> bool:
        return abs(self.top - other.top) <= min(self.height, other.height) / 2


class Graphics:
    def alt_text(self, caption: Caption) -> str:
        """Such as "Bar chart: Sales by region". For other kinds, or with no text, the caption."""
        is_graphic = caption.kind in _QUOTED_KINDS and caption.kind in caption.words
        if not (is_graphic and caption.image and self._engine):
            return caption.text
        content = read_photo_bytes(caption.image)
        quote = largest_text(self._read(decode_photo(content, caption.image, _SIDE)))
        if not quote and is_svg(content):
            quote = svg_title(content)
        if not quote or _PRIVATE.search(quote):
            return caption.text
        kind = re.sub(r"(?i)^an? ", "", caption.text.removesuffix("."))
        if caption.text[0].isupper():
            kind = kind[0].upper() + kind[1:]
        return f"{kind}: {textwrap.shorten(quote, _LONGEST_QUOTE, placeholder='...')}"

    @cached_property
    def _engine(self) -> Any:
        from capnet.runtime.workers import workers

        try:
            rapidocr = optional("rapidocr", "ocr")
        except CapnetError as error:
            log.info("the text of logos, charts and screenshots is not quoted: %s", error)
            return None
        settings = {
            "Global.log_level": "critical",
            "Det.limit_type": "max",  # or it enlarges a wide logo until it is 736 pixels high
            "EngineConfig.onnxruntime.intra_op_num_threads": workers().threads,
        }
        return rapidocr.RapidOCR(params=settings)

    def _read(self, picture: Image.Image) -> list[TextLine]:
        """The tallest and the topmost of the level lines of text."""
        scale = min(_SIDE / max(picture.size), 2)
        width, height = (max(round(side * scale), 1) for side in picture.size)
        picture = picture.resize((width, height))
        picture = ImageOps.expand(picture, _MARGIN, cast(tuple[int, ...], picture.getpixel((0, 0))))
        corners = self._engine(picture, use_det=True, use_cls=False, use_rec=False).boxes
        boxes = [(*box.min(0), *box.max(0)) for box in (() if corners is None else corners)]
        boxes = [box for box in boxes if box[2] - box[0] > box[3] - box[1]]
        tallest = sorted(boxes, key=lambda box: box[1] - box[3])[: _MOST_READ * 2 // 3]
        topmost = sorted(boxes, key=lambda box: box[1])[: _MOST_READ // 3]
        lines = []
        for box in dict.fromkeys(tallest + topmost):
            read = self._engine(picture.crop(box), use_det=False, use_cls=False, use_rec=True)
            if read.txts and read.scores[0] >= _LEAST_CONFIDENCE and read.txts[0].strip():
                lines.append(TextLine(read.txts[0].strip(), *map(float, box)))
        return lines


def largest_text(lines: list[TextLine]) -> str:
    """The topmost of the largest headings. Where none stands out, the first few labels."""
    menus = [line for line in lines if _MENU.fullmatch(line.text)]
    worded = [
        line
        for line in lines
        if _WORD.search(line.text) and not _PRIVATE.search(line.text)
        if not any(line.is_level_with(menu) for menu in menus)
    ]
    if not worded:
        return ""
    largest = max(line.size for line in worded)
    peers = _in_reading_order([line for line in worded if line.size >= _SAME_SIZE * largest])
    heading = _heading(peers[0], worded)
    text = " ".join(line.text for line in heading)
    labels = list(dict.fromkeys(line.text.strip(" :") for line in peers))
    if len(heading) == 1 and peers[0].is_label and len(labels) >= _LABELS:
        text = ", ".join(labels[:_LABELS])
    return text.strip(" :")


def _heading(first: TextLine, lines: list[TextLine]) -> list[TextLine]:
    """`first`, with the lines that continue it. Of a list, only its row."""
    block = [first]
    for member in block:  # which grows
        block += [line for line in lines if line not in block and _continues(line, member)]
    if len(block) > _LONGEST_HEADING and first.is_label:
        block = [line for line in block if line.is_level_with(first)]
    return _in_reading_order(block)


def _in_reading_order(lines: list[TextLine]) -> list[TextLine]:
    def row_and_column(line: TextLine) -> tuple[float, float]:
        return min(other.top for other in lines if other.is_level_with(line)), line.left

    return sorted(lines, key=row_and_column)


def _continues(line: TextLine, other: TextLine) -> bool:
    if min(line.height, other.height) < _SAME_SIZE * max(line.height, other.height):
        return False
    across = max(line.left, other.left) - min(line.right, other.right)
    down = max(line.top, other.top) - min(line.bottom, other.bottom)
    return across < 0.5 * other.height and down < 0.3 * other.height

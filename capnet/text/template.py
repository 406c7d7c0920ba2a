"""Literal text around a caption and its keywords."""

import re
from collections.abc import Sequence

from capnet.errors import CapnetError

DEFAULT_KEYWORDS = 5

_PLACE = re.compile(r"\{(caption|keywords)\}")  # other braces are text, as in kohya's {red|blue}
_NOT_IN_A_LINE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


class Template:
    def __init__(self, text: object = None) -> None:
        text = "{caption}" if text is None else text
        if not isinstance(text, str) or not _PLACE.search(text):
            raise CapnetError(
                f"`template` is {text!r}, but should hold {{caption}} or {{keywords}}"
            )
        if character := _NOT_IN_A_LINE.search(text):
            raise CapnetError(f"`template` holds {character[0]!r}, but should be one line of text")
        self._text = text
        self.has_keywords = "{keywords}" in text

    def filled(self, caption: str, keywords: Sequence[str]) -> str:
        values = {"caption": caption, "keywords": ", ".join(keywords)}
        return _PLACE.sub(lambda place: values[place[1]], self._text)

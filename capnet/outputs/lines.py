"""The formats with one line for each result."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from capnet.errors import CapnetError

if TYPE_CHECKING:
    from capnet.captioner import Caption
    from capnet.news.captioner import NewsCaption

# What would break a line or a column, drive a terminal, or is no text at all.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


@dataclass(frozen=True)
class Doubt:
    """What becomes of a caption with less than `min_confidence`."""

    min_confidence: float | None = None
    withhold: bool = True

    def __post_init__(self) -> None:
        if not 0 <= (self.min_confidence or 0) <= 1:
            raise CapnetError(f"--min-confidence is {self.min_confidence}, but should be 0 to 1")

    def about(self, caption: Caption) -> bool:
        return caption.confidence < (self.min_confidence or 0)

    def text(self, caption: Caption) -> str:
        return "" if self.withhold and self.about(caption) else caption.text


def text_lines(caption: Caption, doubt: Doubt) -> str:
    return "".join(
        _tabbed(caption.image, doubt.text(each), *["doubtful"] * doubt.about(each))
        for each in (caption, *caption.alternatives)
    )


def json_line(caption: Caption, doubt: Doubt) -> str:
    record = {"image": caption.image, **_fields(caption, doubt)}
    if caption.alternatives:
        record["alternatives"] = [_fields(other, doubt) for other in caption.alternatives]
    return _json(record) + "\n"


def news_line(caption: NewsCaption, format_name: str) -> str:
    if format_name == "text":
        return _tabbed(caption.image, caption.text)
    record = {"image": caption.image, "caption": caption.text, "method": caption.method}
    return _json({**record, "keywords": caption.keywords}) + "\n"


def _tabbed(image: str | None, *columns: str) -> str:
    """`path<TAB>caption`. A path that would not survive that is written as a JSON string."""
    name = image or ""
    if _UNSAFE.search(name) or name.startswith('"'):
        name = _json(name)
    return "\t".join([name, *(_UNSAFE.sub(" ", column) for column in columns)]) + "\n"


def _fields(caption: Caption, doubt: Doubt) -> dict[str, Any]:
    return {
        "caption": doubt.text(caption),
        "logprob": round(caption.logprob, 4),
        "confidence": round(caption.confidence, 4),
        "finished": caption.finished,
    } | ({} if doubt.min_confidence is None else {"doubtful": doubt.about(caption)})


def _json(value: object) -> str:
    return _UNSAFE.sub(lambda m: f"\\u{ord(m[0]):04x}", json.dumps(value, ensure_ascii=False))

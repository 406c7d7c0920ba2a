"""The formats with one line for each result."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from capnet.captioner import Caption
    from capnet.news.captioner import NewsCaption

# What would break a line or a column, drive a terminal, or is no text at all.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def text_lines(caption: Caption) -> str:
    return "".join(_tabbed(caption.image, each.text) for each in (caption, *caption.alternatives))


def json_line(caption: Caption) -> str:
    record = {"image": caption.image, **_fields(caption)}
    if caption.alternatives:
        record["alternatives"] = [_fields(other) for other in caption.alternatives]
    return _json(record) + "\n"


def news_line(caption: NewsCaption, format_name: str) -> str:
    if format_name == "text":
        return _tabbed(caption.image, caption.text)
    record = {"image": caption.image, "caption": caption.text, "method": caption.method}
    return _json({**record, "keywords": caption.keywords}) + "\n"


def _tabbed(image: str | None, text: str) -> str:
    """`path<TAB>caption`. A path that would not survive that is written as a JSON string."""
    name = image or ""
    if _UNSAFE.search(name) or name.startswith('"'):
        name = _json(name)
    return f"{name}\t{_UNSAFE.sub(' ', text)}\n"


def _fields(caption: Caption) -> dict[str, Any]:
    return {
        "caption": caption.text,
        "logprob": round(caption.logprob, 4),
        "finished": caption.finished,
    }


def _json(value: object) -> str:
    return _UNSAFE.sub(lambda m: f"\\u{ord(m[0]):04x}", json.dumps(value, ensure_ascii=False))

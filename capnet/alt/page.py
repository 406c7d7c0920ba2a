"""One page's file, and that file with only alt text added."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from capnet.alt.diff import paired_diff, split_lines
from capnet.alt.missing import MissingAlt
from capnet.errors import CapnetError
from capnet.storage.files import MAX_DOCUMENT_BYTES, decode_text, read_bytes
from capnet.storage.writing import write_bytes

_LINE_END = re.compile(r"\r\n?|\n")

_Insertion = tuple[int, str]  # an offset, and what goes there


class Page:
    def __init__(self, path: Path) -> None:
        self.path, self._content = path, read_bytes(path, MAX_DOCUMENT_BYTES)
        self.text, self._encoding = decode_text(self._content, path)

    def line(self, image: MissingAlt) -> int:
        return bisect(self._line_starts, image.offset)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in _LINE_END.finditer(self.text))]

    def diff(self, texts: Mapping[MissingAlt, str]) -> str:
        before = split_lines(self.text)
        starts = list(accumulate(map(len, before[:-1]), initial=0))
        by_line = defaultdict(list)
        for offset, addition in self._insertions(texts):
            number = bisect(starts, offset) - 1
            by_line[number].append((offset - starts[number], addition))
        after = before.copy()
        for number, insertions in by_line.items():
            after[number] = _inserted(before[number], insertions)
        return paired_diff(before, after, str(self.path))

    def save(self, texts: Mapping[MissingAlt, str]) -> None:
        codec, byte_order_mark = self._storage
        if read_bytes(self.path) != self._content:
            raise CapnetError(f"{self.path}: it changed while its images were being captioned")
        filled = _inserted(self.text, self._insertions(texts))
        write_bytes(self.path, byte_order_mark + filled.encode(codec, "replace"))

    @cached_property
    def _storage(self) -> tuple[str, bytes]:
        """The codec and the byte order mark that give the file's own bytes back."""
        if self._content.isascii() and self.text == self._content.decode():
            return "utf-8", b""
        # The guess names no byte order, and a byte order mark is not part of the text.
        encoding = self._encoding.removesuffix("-sig")
        has_byte_order = encoding in ("utf-16", "utf-32")
        for codec in (f"{encoding}-le", f"{encoding}-be") if has_byte_order else (encoding,):
            if self._content.endswith(body := self.text.encode(codec, "replace")):
                return codec, self._content.removesuffix(body)
        raise CapnetError(f"{self.path}: cannot be changed safely as {encoding}; save it as UTF-8")

    def _insertions(self, texts: Mapping[MissingAlt, str]) -> list[_Insertion]:
        line_end = match[0] if (match := _LINE_END.search(self.text)) else "\n"
        insertions = []
        for image, text in texts.items():
            assert image.notation
            addition = image.notation.write(" ".join(text.split())).replace("\n", line_end)
            # A page in ASCII may be served as any encoding.
            is_unicode = self._storage[0].startswith("utf") and self._encoding.startswith("utf")
            if image.notation.has_entities and not is_unicode:
                addition = addition.encode("ascii", "xmlcharrefreplace").decode()
            insertions.append((image.offset, addition))
        return sorted(insertions)


def _inserted(text: str, insertions: Iterable[_Insertion]) -> str:
    pieces, copied = [], 0
    for offset, addition in insertions:
        pieces += [text[copied:offset], addition]
        copied = offset
    return "".join([*pieces, text[copied:]])

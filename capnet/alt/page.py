"""One page's file, that file with only alt text added, and the diff between the two."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, groupby
from pathlib import Path

from capnet.alt.missing import MissingAlt
from capnet.errors import CapnetError
from capnet.storage.files import MAX_DOCUMENT_BYTES, decode_text, read_bytes
from capnet.storage.writing import write_bytes

_LINE_END = re.compile(r"\r\n?|\n")

_Insertion = tuple[int, str]  # an offset, and what goes there

_CONTEXT = 1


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


def split_lines(text: str) -> list[str]:
    """As `patch` does: only at line feeds, which are kept."""
    return re.findall(r".*\n|.+", text)


def paired_diff(before: Sequence[str], after: Sequence[str], name: str) -> str:
    """Each item of `after` is what became of that line of `before`: one line, or several.

    difflib must guess that pairing, and on a page of like lines shows unchanged ones as changed.
    """
    lines = _signed_lines(before, after)
    changed = [i for i, line in enumerate(lines) if line[0] != " "]
    shown = [f"--- {name}\n", f"+++ {name}\n"] if changed else []
    added = removed = 0  # by earlier hunks
    for group in _groups(changed, gap=2 * _CONTEXT):
        start = max(group[0] - _CONTEXT, 0)
        hunk = lines[start : group[-1] + 1 + _CONTEXT]
        signs = [line[0] for line in hunk]
        old = _span(start - added, len(hunk) - signs.count("+"))
        new = _span(start - removed, len(hunk) - signs.count("-"))
        shown += [f"@@ -{old} +{new} @@\n", *hunk]
        added, removed = added + signs.count("+"), removed + signs.count("-")
    ending = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith("\n") else line + ending for line in shown)


def _signed_lines(before: Sequence[str], after: Sequence[str]) -> list[str]:
    lines = []
    pairs = zip(before, after, strict=True)
    for is_kept, run in groupby(pairs, key=lambda pair: _is_kept(*pair)):
        if is_kept:
            for old, new in run:
                lines += [f" {old}", *(f"+{line}" for line in split_lines(new[len(old) :]))]
        else:
            olds, news = zip(*run, strict=True)
            lines += [f"-{line}" for line in olds]
            lines += [f"+{line}" for line in split_lines("".join(news))]
    return lines


def _is_kept(old: str, new: str) -> bool:
    return new == old or (old.endswith("\n") and new.startswith(old))


def _span(start: int, length: int) -> str:
    return f"{start + 1},{length}" if length > 1 else f"{start + 1}"


def _groups(numbers: list[int], gap: int) -> Iterator[list[int]]:
    """Rising `numbers`, cut wherever more than `gap` are left out."""
    start = 0
    for end in range(1, len(numbers) + 1):
        if end == len(numbers) or numbers[end] - numbers[end - 1] - 1 > gap:
            yield numbers[start:end]
            start = end

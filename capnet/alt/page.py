"""One page: its images that lack alt text, its file with the text added, and the diff."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate, groupby
from pathlib import Path

from capnet.alt.missing import MissingAlt
from capnet.alt.sites import Site
from capnet.alt.syntaxes import syntax_of
from capnet.alt.syntaxes.marks import Edit, edited
from capnet.errors import CapnetError
from capnet.storage.files import MAX_DOCUMENT_BYTES, decode_text, read_bytes
from capnet.storage.writing import write_bytes

_LINE_END = re.compile(r"\r\n?|\n")


class Page:
    def __init__(self, path: Path, site: Site, given_folder: Path) -> None:
        self.path, self.site, self.given_folder = path, site, given_folder
        self._content = read_bytes(path, MAX_DOCUMENT_BYTES)
        self.text, self._encoding = decode_text(self._content, path)
        find = syntax_of(path, site)
        assert find
        try:
            self.findings = find(self.text, site)
        except ValueError as error:
            raise CapnetError(f"{path}: {error}") from error

    def line(self, image: MissingAlt) -> int:
        return bisect(self._line_starts, image.offset)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in _LINE_END.finditer(self.text))]

    def fill(self, texts: Mapping[MissingAlt, str], write: bool) -> str:
        """The diff that adds `texts`. A page that could not be written safely gets no diff."""
        codec, byte_order_mark = self._exact_codec()
        insertions = self._insertions(texts)
        if write:
            if read_bytes(self.path) != self._content:
                raise CapnetError(f"{self.path}: it changed while its images were being captioned")
            filled = edited(self.text, insertions)
            write_bytes(self.path, byte_order_mark + filled.encode(codec, "replace"))
        return self._diff(insertions)

    def _exact_codec(self) -> tuple[str, bytes]:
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

    def _insertions(self, texts: Mapping[MissingAlt, str]) -> list[Edit]:
        line_end = match[0] if (match := _LINE_END.search(self.text)) else "\n"
        insertions = []
        for image, text in texts.items():
            assert image.notation
            addition = image.notation.write(" ".join(text.split())).replace("\n", line_end)
            # A page in ASCII may be served as any encoding.
            if image.notation.has_entities and not self._encoding.startswith("utf"):
                addition = addition.encode("ascii", "xmlcharrefreplace").decode()
            insertions.append(Edit(image.offset, image.offset, addition))
        return insertions

    def _diff(self, insertions: Sequence[Edit]) -> str:
        before = _split_lines(self.text)
        starts = list(accumulate(map(len, before[:-1]), initial=0))
        by_line = defaultdict(list)
        for offset, _, addition in insertions:
            number = bisect(starts, offset) - 1
            column = offset - starts[number]
            by_line[number].append(Edit(column, column, addition))
        after = [edited(line, by_line.get(number, ())) for number, line in enumerate(before)]
        return paired_diff(before, after, str(self.path))


def _split_lines(text: str) -> list[str]:
    """As `patch` does: only at line feeds, which are kept."""
    return re.findall(r".*\n|.+", text)


def paired_diff(before: Sequence[str], after: Sequence[str], name: str) -> str:
    """Each item of `after` is what became of that line of `before`: one line, or several.

    difflib must guess that pairing, and on a page of like lines shows unchanged ones as changed.
    """
    lines = _signed_lines(before, after)
    changed = {i for i, line in enumerate(lines) if line[0] != " "}
    with_context = {near for i in changed for near in (i - 1, i, i + 1)}
    shown = [f"--- {name}\n", f"+++ {name}\n"] if changed else []
    old_start = new_start = 1
    for is_hunk, numbers in groupby(range(len(lines)), with_context.__contains__):
        run = [lines[i] for i in numbers]
        old_length = sum(line[0] != "+" for line in run)
        new_length = sum(line[0] != "-" for line in run)
        if is_hunk:
            old, new = _span(old_start, old_length), _span(new_start, new_length)
            shown += [f"@@ -{old} +{new} @@\n", *run]
        old_start, new_start = old_start + old_length, new_start + new_length
    ending = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith("\n") else line + ending for line in shown)


def _signed_lines(before: Sequence[str], after: Sequence[str]) -> list[str]:
    lines = []
    pairs = zip(before, after, strict=True)
    for is_kept, run in groupby(pairs, key=lambda pair: _is_kept(*pair)):
        if is_kept:
            for old, new in run:
                lines += [f" {old}", *(f"+{line}" for line in _split_lines(new[len(old) :]))]
        else:
            olds, news = zip(*run, strict=True)
            lines += [f"-{line}" for line in olds]
            lines += [f"+{line}" for line in _split_lines("".join(news))]
    return lines


def _is_kept(old: str, new: str) -> bool:
    return new == old or (old.endswith("\n") and new.startswith(old))


def _span(start: int, length: int) -> str:
    return f"{start},{length}" if length > 1 else f"{start}"

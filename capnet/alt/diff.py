"""A unified diff of two texts whose lines pair up. difflib takes quadratic time on like lines."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

_CONTEXT = 1


def split_lines(text: str) -> list[str]:
    """As `patch` does: only at line feeds, which are kept."""
    return re.findall(r".*\n|.+", text)


def paired_diff(before: Sequence[str], after: Sequence[str], name: str) -> str:
    """Each item of `after` is what became of that line of `before`: one line, or several."""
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

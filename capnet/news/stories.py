"""Articles as people save them: plain text, Markdown or a web page, alone or in a corpus."""

import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from capnet.datasets import Example
from capnet.datasets.columns import Columns
from capnet.datasets.files import read_caption_file
from capnet.datasets.folder import DatasetFolder
from capnet.datasets.rows import BadRow, Row
from capnet.errors import CapnetError, PhotoError, optional
from capnet.markup.markdown import MARKDOWN_SUFFIXES, PAGE_SUFFIXES, markdown_tokens
from capnet.news.language import check_article
from capnet.storage.files import read_text
from capnet.text.tokens import MAX_ARTICLE_WORDS, check_length

_STARTS_AS_PAGE = re.compile(r"\s*(<!--.*?-->\s*)?<(!doctype html|html|\?xml)", re.I | re.S)
_NOT_STORY = "//figure|//h1|//h2|//h3|//h4|//h5|//h6|//pre|//nav|//footer|//aside"
_MOST_PAGE_CHARACTERS = 20_000_000  # a saved page can hold its pictures and scripts

_LONGEST_HEADING = 20  # words
_LONGEST_PUNCTUATED_HEADING = 12
_SENTENCE_END = re.compile(r"[.!?\u2026\u3002][\"'\u2019\u201d)\]]*$")
_RUNS_ON = re.compile(r"([,;:-]|\b(a|an|and|by|for|from|in|of|the|to|with))$")
_HEADLINE_END = re.compile(r"([?!]|\b[A-Z]\.[A-Z]\.)\W?$")
_FULL_LINE = 0.85  # of the longest line; a wrapped line with its next word comes at least this far

log = logging.getLogger(__name__)


def read_article(path: Path) -> str:
    """Its paragraphs, without headings, code, menus or the captions that it already has."""
    text, suffix = read_text(path), path.suffix.lower()
    if suffix in PAGE_SUFFIXES or _STARTS_AS_PAGE.match(text[:2000]):
        if len(text) > _MOST_PAGE_CHARACTERS:
            raise CapnetError(f"{path}: the page is over the limit of 20 million characters")
        with warnings.catch_warnings(action="ignore"):  # about proxies, for downloads never made
            extract = optional("trafilatura", "news").extract
        story = extract(text, include_comments=False, prune_xpath=_NOT_STORY, fast=True) or ""
        text = story.replace("\n", "\n\n")
    elif suffix in MARKDOWN_SUFFIXES:
        check_length(text, 2 * MAX_ARTICLE_WORDS, f"{path}: the file")
        text = "\n\n".join(_paragraphs(text))
    else:
        text = without_headings(text)
    check_article(text, str(path))
    return text


def _paragraphs(markdown: str) -> Iterator[str]:
    tokens = markdown_tokens(markdown)
    for opening, inline in pairwise(tokens):
        if opening.type == "paragraph_open":
            parts = []
            for part in inline.children or ():
                if part.type in ("text", "code_inline"):
                    parts.append(part.content)
                elif part.type in ("softbreak", "hardbreak"):
                    parts.append(" ")
            yield "".join(parts)


def without_headings(text: str, *, only_above: bool = False) -> str:
    """`text` with a blank line for each heading, or for those above the story.

    Plain text marks no headline, byline or crosshead, so they are told by their shape. The text is
    kept whole if no sentence would remain.
    """
    lines = [line.strip() for line in text.strip().splitlines()]
    width = max(map(len, lines), default=0)
    kept: list[str] = []
    has_begun = False
    for line, following in pairwise(lines):
        if has_begun and only_above:
            kept.append(line)
            continue
        starts_block = not (kept and kept[-1]) or _SENTENCE_END.search(kept[-1])
        is_heading = (
            starts_block and _looks_like_heading(line, has_begun) and _ends(line, following, width)
        )
        kept.append("" if is_heading else line)
        has_begun = has_begun or bool(kept[-1])
    kept += lines[-1:]
    if kept == lines or not any(map(_SENTENCE_END.search, kept)):
        return text
    return "\n".join(kept)


def _looks_like_heading(line: str, has_begun: bool) -> bool:
    words = len(line.split())
    if line.startswith(("- ", "* ", "\u2022")) or _RUNS_ON.search(line):
        return False
    if not _SENTENCE_END.search(line):
        return words <= _LONGEST_HEADING
    # Above the story, a short headline may also ask, exclaim, or end in an abbreviation.
    is_headline = line.isupper() or _HEADLINE_END.search(line) is not None
    return is_headline and not has_begun and words <= _LONGEST_PUNCTUATED_HEADING


def _ends(line: str, following: str, width: int) -> bool:
    """Whether the break after `line` was meant, and not made by wrapping."""
    if not following:
        return True
    next_word = following.split()[0]
    return not next_word[0].islower() and len(line) + len(next_word) < _FULL_LINE * width


def read_corpus(
    path: Path, image_column: str | None = None, caption_column: str | None = None
) -> Iterator[tuple[str, list[Path]] | PhotoError]:
    """Each article with its photos, and an error for each record that cannot be used."""
    if path.is_dir():
        raise CapnetError(f"{path}: a folder. Name the corpus file, such as articles.jsonl")
    rows = read_caption_file(path, Columns(image_column, caption_column, stories=True))
    yield from (PhotoError(row.where, row.cause) for row in rows if isinstance(row, BadRow))
    records = [row for row in rows if isinstance(row, Row)]
    stories: dict[str, list[Path]] = {}
    for row, photo in zip(records, DatasetFolder(path.parent).locate(records), strict=True):
        if isinstance(photo, BadRow):
            yield PhotoError(row.where, photo.cause)
        else:
            try:
                check_article(row.article or "", row.where)
                stories.setdefault(row.article or "", []).append(photo)
            except CapnetError as error:
                yield PhotoError(row.where, str(error).removeprefix(f"{row.where}: "))
    yield from stories.items()


def has_articles(examples: Sequence[Example]) -> bool:
    return any(example.article for example in examples)


def usable(examples: Sequence[Example]) -> list[Example]:
    """Those whose article is neither empty nor over the limit. The others are named."""
    kept = []
    for example in examples:
        try:
            check_article(example.article or "", str(example.photo))
            kept.append(example)
        except CapnetError as error:
            log.warning("skipped %s", error)
    return kept

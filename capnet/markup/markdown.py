"""Which files are pages, and the one dialect of Markdown that every job reads."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

MARKDOWN_SUFFIXES = frozenset({".md", ".markdown", ".mdown", ".mkd"})
PAGE_SUFFIXES = frozenset({".html", ".htm", ".xhtml"})

_FRONT_MATTER = re.compile(
    r"""\A(---|\+\+\+)[ \t]*+(?=[\r\n]\s*+([\w#"'\[]|\1)).*?[\r\n]\1[ \t]*+(?![^\r\n])""", re.DOTALL
)


def front_matter(text: str) -> str:
    """A site generator's settings at the top of a page, with their fences, or nothing."""
    return match[0] if (match := _FRONT_MATTER.match(text)) else ""


def markdown_parser() -> MarkdownIt:
    return MarkdownIt("commonmark").enable(["table", "strikethrough"])


def markdown_tokens(text: str) -> list[Token]:
    """Without a site generator's front matter, but with every line in its place."""
    text = re.sub(r"\r\n?", "\n", text)
    settings = front_matter(text)
    return markdown_parser().parse("\n" * settings.count("\n") + text.removeprefix(settings))

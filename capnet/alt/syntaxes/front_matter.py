"""The settings at the top of a page."""

import re

_FRONT_MATTER = re.compile(
    r"""\A(---|\+\+\+)[ \t]*+(?=[\r\n]\s*+([\w#"'\[]|\1)).*?[\r\n]\1[ \t]*+(?![^\r\n])""", re.DOTALL
)


def front_matter(text: str) -> str:
    """With its fences, or nothing."""
    return match[0] if (match := _FRONT_MATTER.match(text)) else ""

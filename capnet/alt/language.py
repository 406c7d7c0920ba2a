"""Whether a page is in English, the language of the captions."""

import locale
import os
import re
from pathlib import Path

from capnet.alt.page import Page
from capnet.markup.markdown import front_matter

_DECLARED = re.compile(r"""^(?:lang|language|locale) *[:=] *["']?([\w-]+)""", re.MULTILINE)
# Common in English, and not words of its neighbours.
_ENGLISH = frozenset(
    "the and that with this you your from have has it are be can which we our they not by or how "
    "what when there their would should about into if".split()
)
_SAMPLE = 5000  # characters of prose
_SHORTEST = 100  # in UTF-8 bytes, since a Chinese character says as much as three letters
_LEAST_ENGLISH = 0.03  # the share of such words in all but the tersest English


def is_english(language: str) -> bool:
    return re.split("[-_]", language.lower())[0] in ("", "en", "eng")


def page_language(page: Page) -> str:
    """By its front matter, its place, its words and then its site. Empty if nothing says."""
    path, site = page.path, page.site
    declared = [tag for tag in _DECLARED.findall(front_matter(page.text)) if _is_language(tag)]
    # As in about.fr.md. Under other generators such a name is rarely a translation: install.sh.md.
    if site.generator in ("Hugo", "MkDocs") and _is_language(tag := Path(path.stem).suffix[1:]):
        declared.append(tag)
    folders = Path(os.path.abspath(path)).parents
    declared += [site.translations[folder] for folder in folders if folder in site.translations]
    return declared[0] if declared else _other_language(page.findings.prose) or site.language


def _is_language(tag: str) -> bool:
    code = re.split("[-_]", tag.lower())[0]
    return len(code) == 2 and code in locale.locale_alias


def _other_language(prose: str) -> str:
    """chardet's guess is poor on names and jargon, so English's commonest words overrule it."""
    import chardet

    words = re.findall(r"[^\W\d_]+", re.sub(r"\s+", " ", prose)[:_SAMPLE].lower())
    if len("".join(words).encode()) < _SHORTEST:
        return ""
    if sum(word in _ENGLISH for word in words) >= _LEAST_ENGLISH * len(words):
        return ""
    guess = chardet.detect(" ".join(words).encode())["language"] or ""
    return "" if is_english(guess) else guess

"""HTML, with or without template code. Markdown is rendered and then read here too."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from html.parser import HTMLParser
from urllib.parse import urljoin

from capnet.alt.missing import ATTRIBUTE, BRACKETS, Findings, MissingAlt, as_control
from capnet.alt.sites import Site
from capnet.alt.syntaxes.marks import (
    MARK,
    Edit,
    Placeholders,
    edited,
    front_matter,
    without_placeholders,
)
from capnet.alt.syntaxes.templates import template_edits

_TAG = re.compile(r"<img(?=[\s/>{])", re.IGNORECASE | re.ASCII)
_ALT = re.compile(r"(\A\W*+|[:.])alt\W*\Z")  # also as templates bind it: :alt, [alt], th:alt
_BRACKETS_MARK = re.compile(rf"{MARK}b(\d+)\s*")
# In braces after a Markdown image: kramdown, Python-Markdown, Pandoc, Quarto and MyST.
_SETTLED_BY_BRACES = re.compile(
    r"""\{[^}]*?\b(alt\s*=|role=["']?(presentation|none)|aria-hidden=["']?true)"""
)
_TAG_IN_SETTING = re.compile(r"""<img\s(?![^<>]*\balt\s*=)(?:[^<>]*?src=\\?["']?([^\s"'\\>]*))?""")
_CODE = ("code", "pre")
_VOID = frozenset("area base br col embed hr img input link meta source track wbr".split())


def find(text: str, site: Site) -> Findings:
    placeholders = Placeholders()
    edits = [*front_matter_edits(text, placeholders), *template_edits(text, placeholders)]
    return read_marked(edited(text, [*edits, *tag_marks(text)]), placeholders)


def tag_marks(text: str) -> Iterator[Edit]:
    for tag in _TAG.finditer(text):
        yield Edit(*tag.span(), f"{tag[0]} {MARK}={tag.end()} ")


def front_matter_edits(text: str, placeholders: Placeholders) -> Iterator[Edit]:
    """It is not part of the page, but themes print settings such as `excerpt`, tags and all."""
    if settings := front_matter(text):
        obstacle = "in the front matter, which is not changed"
        words = [
            placeholders.word("", MissingAlt(tag.start(), tag[1] or "", obstacle=obstacle))
            for tag in _TAG_IN_SETTING.finditer(settings)
        ]
        yield Edit(0, len(settings), " ".join(words) + "\n")


def needs_alt(attributes: Mapping[str, str]) -> bool:
    is_decorative = attributes.get("role") in ("presentation", "none")
    is_decorative |= attributes.get("aria-hidden") == "true"
    return not (is_decorative or any(map(_ALT.search, attributes)))


def _has(attributes: Mapping[str, str], name: str) -> bool:
    """Also as templates bind it, as in `:href`."""
    return any(name in attribute for attribute in attributes)


def read_marked(marked: str, placeholders: Placeholders) -> Findings:
    finder = _ImageFinder(placeholders)
    try:
        finder.feed(marked + "<br>")  # text is handed over only when a tag follows it
    except (AssertionError, ValueError) as error:
        raise ValueError(f"not HTML: {error}") from error
    images = {image.offset: image for image in finder.images}
    prose = without_placeholders(" ".join(finder.prose))
    return Findings([images[offset] for offset in sorted(images)], prose)


class _ImageFinder(HTMLParser):
    CDATA_CONTENT_ELEMENTS = ("script", "style", "textarea", "title", "xmp")  # type: ignore[misc]

    def __init__(self, placeholders: Placeholders) -> None:
        super().__init__()
        self.images: list[MissingAlt] = []
        self.prose: list[str] = []
        self._placeholders = placeholders
        self._base = ""
        self._open: Counter[str] = Counter()
        self._languages = [("", 0, "")]  # an element's name, its count in `_open`, its language
        self._follows_brackets = False
        # While a link or button has no text: its element, and how many images came before it.
        self._control: tuple[str, int] | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._follows_brackets = False
        attributes = {name: value or "" for name, value in reversed(attrs)}
        language = attributes.get("lang") or attributes.get("xml:lang") or ""
        language = "" if MARK in language else language.strip()
        if tag not in _VOID:
            self._open[tag] += 1
            if language:
                self._languages.append((tag, self._open[tag], language))
        self._note_control(tag, attributes)
        if tag == "base":
            self._base = self._base or self._placeholders.restored(attributes.get("href", ""))
        if tag == "img" and (image := self._image(attributes)):
            self._add(replace(image, language=language))
            self._follows_brackets = image.notation is BRACKETS

    def handle_endtag(self, tag: str) -> None:
        if self._control and self._control[0] == tag:
            first, self._control = self._control[1], None
            self.images[first:] = map(as_control, self.images[first:])
        if tag in _VOID:
            return
        self._follows_brackets = False
        if self._languages[-1][:2] == (tag, self._open[tag]):
            self._languages.pop()
        self._open[tag] = max(self._open[tag] - 1, 0)

    def handle_data(self, data: str) -> None:
        if self._follows_brackets and _SETTLED_BY_BRACES.match(data):
            self.images.pop()
        self._follows_brackets = False
        if not self._is_in(*_CODE, *self.CDATA_CONTENT_ELEMENTS):
            self.prose.append(data)
            if re.search(r"\w", without_placeholders(re.sub(r"\{[^{}]*\}", "", data))):
                self._control = None
            for image in self._placeholders.images_in(data):
                self._add(image)

    def _note_control(self, tag: str, attributes: Mapping[str, str]) -> None:
        is_link = tag in ("a", "link") and (_has(attributes, "href") or "to" in attributes)
        if is_link or tag in ("button", "summary") or attributes.get("role") in ("button", "link"):
            self._control = None if _has(attributes, "aria-label") else (tag, len(self.images))
        elif tag == "img" and (alt := attributes.get("alt", "").strip()):
            self._control = self._control if _BRACKETS_MARK.fullmatch(alt) else None

    def _is_in(self, *tags: str) -> bool:
        return any(self._open[tag] for tag in tags)

    def _add(self, image: MissingAlt) -> None:
        self.images.append(replace(image, language=image.language or self._languages[-1][2]))

    def _image(self, attributes: Mapping[str, str]) -> MissingAlt | None:
        # A page that loads its images late has a placeholder in `src`.
        source = attributes.get("data-src") or attributes.get("src")
        source = source or next(iter(attributes.get("srcset", "").split()), "").rstrip(",")
        source = self._placeholders.restored(source)
        if self._base and source and "{" not in self._base + source:
            source = urljoin(self._base, source)
        if brackets := _BRACKETS_MARK.fullmatch(attributes.get("alt", "")):
            if self._is_in(*_CODE):
                return None
            return MissingAlt(int(brackets[1]), source, BRACKETS)
        if MARK not in attributes or not needs_alt(attributes):
            return None
        offset = int(attributes[MARK])
        if any(name.startswith(f"{MARK}s") for name in attributes):
            return MissingAlt(offset, source, obstacle="a template writes some of its attributes")
        return MissingAlt(offset, source, ATTRIBUTE)

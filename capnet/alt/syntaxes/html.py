"""HTML, with or without template code. Markdown is rendered and then read here too."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from html.parser import HTMLParser
from urllib.parse import urljoin

from capnet.alt.missing import ATTRIBUTE, BRACKETS, Findings, MissingAlt, as_control
from capnet.alt.sites import Site
from capnet.alt.syntaxes.marks import MARK, MarkedCopy, without_marks
from capnet.alt.syntaxes.templates import hide_templates

_TAG = re.compile(r"<img(?=[\s/>{])", re.IGNORECASE | re.ASCII)
_ALT = re.compile(r"(\A\W*+|[:.])alt\W*\Z")  # also as templates bind it: :alt, [alt], th:alt
_BRACKETS_MARK = re.compile(rf"{MARK}b(\d+)\s*")
# In braces after a Markdown image: kramdown, Python-Markdown, Pandoc, Quarto and MyST.
_SETTLED_BY_BRACES = re.compile(
    r"""\{[^}]*?\b(alt\s*=|role=["']?(presentation|none)|aria-hidden=["']?true)"""
)
_CODE = ("code", "pre")
_VOID = frozenset("area base br col embed hr img input link meta source track wbr".split())


def find(text: str, site: Site) -> Findings:
    copy = MarkedCopy(text)
    hide_templates(copy)
    mark_tags(copy)
    return read_marked(copy.text(), copy)


def mark_tags(copy: MarkedCopy) -> None:
    """Give each `<img` an attribute that holds its offset in the page."""
    for tag in _TAG.finditer(copy.original):
        copy.replace(*tag.span(), f"{tag[0]} {MARK}={tag.end()} ")


def needs_alt(attributes: Mapping[str, str]) -> bool:
    is_decorative = attributes.get("role") in ("presentation", "none")
    is_decorative |= attributes.get("aria-hidden") == "true"
    return not (is_decorative or any(map(_ALT.search, attributes)))


def _has(attributes: Mapping[str, str], name: str) -> bool:
    """Also as templates bind it, as in `:href`."""
    return any(name in attribute for attribute in attributes)


def read_marked(html: str, copy: MarkedCopy) -> Findings:
    """`html` is the text of `copy`, rendered if it is Markdown."""
    finder = _ImageFinder(copy)
    try:
        finder.feed(html + "<br>")  # text is handed over only when a tag follows it
    except (AssertionError, ValueError) as error:
        raise ValueError(f"not HTML: {error}") from error
    images = {image.offset: image for image in finder.images}
    prose = without_marks(" ".join(finder.prose))
    return Findings([images[offset] for offset in sorted(images)], prose)


class _ImageFinder(HTMLParser):
    CDATA_CONTENT_ELEMENTS = ("script", "style", "textarea", "title", "xmp")  # type: ignore[misc]

    def __init__(self, copy: MarkedCopy) -> None:
        super().__init__()
        self.images: list[MissingAlt] = []
        self.prose: list[str] = []
        self._copy = copy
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
            self._base = self._base or self._copy.restored(attributes.get("href", ""))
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
            if re.search(r"\w", without_marks(re.sub(r"\{[^{}]*\}", "", data))):
                self._control = None
            for image in self._copy.images_in(data):
                self._add(image)

    def _note_control(self, tag: str, attributes: Mapping[str, str]) -> None:
        alt = attributes.get("alt", "").strip()
        is_link = tag in ("a", "link") and (_has(attributes, "href") or "to" in attributes)
        if is_link or tag in ("button", "summary") or attributes.get("role") in ("button", "link"):
            self._control = None if _has(attributes, "aria-label") else (tag, len(self.images))
        elif tag == "img" and alt and not _BRACKETS_MARK.fullmatch(alt):
            self._control = None  # another image's alt text names it

    def _is_in(self, *tags: str) -> bool:
        return any(self._open[tag] for tag in tags)

    def _add(self, image: MissingAlt) -> None:
        self.images.append(replace(image, language=image.language or self._languages[-1][2]))

    def _image(self, attributes: Mapping[str, str]) -> MissingAlt | None:
        # A page that loads its images late has a placeholder in `src`.
        source = attributes.get("data-src") or attributes.get("src")
        source = source or next(iter(attributes.get("srcset", "").split()), "").rstrip(",")
        source = self._copy.restored(source)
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

"""JSX, Vue, Svelte and Astro. These are programs, so their images are named and never filled."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from capnet.alt.missing import Findings, MissingAlt
from capnet.alt.sites import Site
from capnet.alt.syntaxes.html import needs_alt


def _braces(depth: int) -> str:
    return r"\{(?:[^{}]++" + (f"|{_braces(depth - 1)}" if depth > 1 else "") + r")*+\}"


_BRACES = _braces(6)
_OPENING = re.compile(r"<(?P<name>img|(?=[A-Z])\w*(?:Image|Img)|(?:nuxt|v|q)-img)(?=[\s/>])")
_ATTRIBUTE = re.compile(
    rf"""\s*+(?:(?P<shorthand>{_BRACES})|(?P<name>[^\s"'`<>{{}}/=]++)"""
    rf"""(?:\s*+=\s*+(?P<value>"[^"]*+"|'[^']*+'|{_BRACES}|[^\s"'`<>{{}}]++))?)"""
)
_CLOSING = re.compile(r"\s*+/?>")
_MOST_ATTRIBUTES = 100
_SOURCES = ("src", ":src", "v-bind:src", "img", "sources", "srcset")
_COMMENT = re.compile(
    r"(?<![^\s{(])/\*(?:(?!/\*|\*/).)*+\*/|<!--(?:(?!<!--|-->).)*+-->|(?<!\S)//[^\r\n]*+", re.DOTALL
)


@dataclass(frozen=True)
class ImageTag:
    name: str
    start: int
    end: int
    attributes: dict[str, str]  # an expression keeps its braces; a spread is named "..."

    @property
    def source(self) -> str:
        return next((self.attributes[key] for key in _SOURCES if key in self.attributes), "")

    @property
    def lacks_alt(self) -> bool:
        return needs_alt(self.attributes) and (self.name == "img" or bool(self.source))


def find(text: str, site: Site) -> Findings:
    code = _COMMENT.sub(lambda comment: " " * len(comment[0]), text)
    obstacle = "in a component's code, which is not changed"
    tags = (tag for tag in image_tags(code) if tag.lacks_alt)
    return Findings([MissingAlt(tag.start, tag.source, obstacle=obstacle) for tag in tags])


def image_tags(text: str) -> Iterator[ImageTag]:
    """Each `<img>`, and each component that is named as one. What cannot be read is a spread."""
    read = 0
    while opening := _OPENING.search(text, read):
        attributes, end = {}, opening.end()
        for _ in range(_MOST_ATTRIBUTES):
            if not (attribute := _ATTRIBUTE.match(text, end)):
                break
            end = attribute.end()
            if shorthand := attribute["shorthand"]:  # JSX's {...props}, or Svelte's {alt}
                attributes["..." if "..." in shorthand else shorthand.strip("{ }")] = shorthand
            else:
                attributes[attribute["name"].lower()] = _value(attribute["value"])
        if closing := _CLOSING.match(text, end):
            read = closing.end()
        else:
            attributes["..."], read = "", opening.end()
        yield ImageTag(opening["name"], opening.start(), read, attributes)


def _value(written: str | None) -> str:
    if written is None or written == "{true}":
        return "true"
    return written[1:-1] if written[0] in "\"'" else written

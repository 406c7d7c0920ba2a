"""MDX: Markdown with JSX. Docusaurus reads .md files as this too."""

import html
import re
from collections.abc import Mapping

from capnet.alt.missing import ATTRIBUTE, Findings, MissingAlt
from capnet.alt.sites import Site
from capnet.alt.syntaxes.components import ImageTag, image_tags
from capnet.alt.syntaxes.html import read_marked
from capnet.alt.syntaxes.markdown import mark_brackets, parser_with_markdown_in, rendered
from capnet.alt.syntaxes.marks import MarkedCopy

# Comments, and code samples in a string.
_UNSHOWN = re.compile(
    r"\{/\*(?:(?!\{/\*|\*/).)*+\*/\}|(?<!`)\{`[^`]*+`\}(?!`)|^export const \w++ = `[^`]*+`",
    re.DOTALL | re.MULTILINE,
)
_HOLDS_MARKDOWN = re.compile(r"<(?!!--|(?:script|style|pre|textarea)[\s>])")
_FOOTNOTE = re.compile(r"^\[\^[^\]\s]++\]:", re.MULTILINE)
_STRING = r"""["'`](?P<address>[^"'`${}\n]++)["'`]"""
_IMPORT = re.compile(rf"^import +(?P<name>\w+) +from +{_STRING}", re.MULTILINE)
_FIXED = re.compile(rf"(?:(?P<call>require|useBaseUrl)\( *)?{_STRING}(?: *\)(?:\.default)?)?")


def find(text: str, site: Site) -> Findings:
    copy = MarkedCopy(text)
    for code in _UNSHOWN.finditer(text):
        copy.hide(code)
    for label in _FOOTNOTE.finditer(text):
        copy.replace(*label.span(), "")
    mark_brackets(copy)
    imports = {match["name"]: match["address"] for match in _IMPORT.finditer(text)}
    for tag in image_tags(text):
        if text[tag.start - 1 : tag.start] != "\\":
            word = copy.placeholder(_missing(tag, imports))
            copy.replace(tag.start, tag.end, f" {word} ")  # or icon={word} is an attribute
    parser = parser_with_markdown_in(_HOLDS_MARKDOWN).disable("code")  # indenting means nothing
    return read_marked(rendered(copy.text(), parser, site), copy)


def _missing(tag: ImageTag, imports: Mapping[str, str]) -> MissingAlt | None:
    if not tag.lacks_alt:
        return None
    if tag.name != "img":
        obstacle = f"only its own code says how <{tag.name}> takes alt text"
    elif "..." in tag.attributes:
        obstacle = "code writes some of its attributes"
    elif (address := _address(tag.source, imports)) is None:
        obstacle = "the address is known only when the site is built"
    else:
        language = tag.attributes.get("lang", "")
        return MissingAlt(tag.start + len("<img"), address, ATTRIBUTE, language=language)
    return MissingAlt(tag.start, tag.source, obstacle=obstacle)


def _address(source: str, imports: Mapping[str, str]) -> str | None:
    if not source.startswith("{"):
        return html.unescape(source)
    expression = source[1:-1].strip()
    if fixed := _FIXED.fullmatch(expression):
        is_from_top = fixed["call"] == "useBaseUrl" and "://" not in fixed["address"]
        return "/" + fixed["address"].lstrip("/") if is_from_top else fixed["address"]
    return imports.get(expression.removesuffix(".src"))

"""Template code in a page: Liquid, Jinja, Go templates and Hugo's shortcodes."""

import re

from capnet.alt.missing import SHORTCODE_ARGUMENT, MissingAlt, as_control
from capnet.alt.syntaxes.marks import MarkedCopy


def _enclosed(opening: str, closing: str, never: str = "") -> str:
    """A pattern that fails at the next opening, so unclosed tags do not take quadratic time."""
    stops = "|".join(filter(None, (opening, closing, never)))
    return rf"{opening}(?:(?!{stops}).)*+{closing}"


# Braces in one code sample must not pair with those in a later one.
_BETWEEN_SAMPLES = r"`|\n[ \t\r]*+\n"
_COMMENTS = (
    _enclosed(r"\{\{[<%]/\*", r"\*/[>%]\}\}"),  # a shortcode that is shown, not called
    _enclosed(r"\{\{-? ?/\*", r"\*/ ?-?\}\}"),
    _enclosed(r"\{#[-\s]", r"#\}"),
)
_CODE = (
    _enclosed(r"\{\{", r"\}\}", _BETWEEN_SAMPLES),
    _enclosed(r"\{%", r"%\}", _BETWEEN_SAMPLES),
    _enclosed("<%", "%>", _BETWEEN_SAMPLES),
    _enclosed(r"<\?(?:php|=)", r"\?>", _BETWEEN_SAMPLES),
)
_SHORTCODE = _enclosed(r"\{\{[<%]", r"[>%]\}\}", "```")
_TAG = re.compile(
    rf"(?P<comment>{'|'.join(_COMMENTS)})|(?P<shortcode>{_SHORTCODE})|{'|'.join(_CODE)}", re.DOTALL
)
_NAME = re.compile(r"\{[{%][-<%]?\s*+(?P<closes>/\s*+|end(?=\w))?(?P<name>[\w/.-]*+)")
_ARGUMENT = re.compile(
    r"""(?:(?P<key>[\w-]++)\s*+[=:](?!//)\s*+)?"""
    r"""(?:"(?P<double>(?:\\.|[^"\\])*+)"|'(?P<single>[^']*+)'|`(?P<raw>[^`]*+)`|(?P<bare>\S++))"""
)

_UNSHOWN_BLOCKS = frozenset({"highlight", "code", "codeblock", "comment"})
_CONTROL = frozenset(
    "raw if elif elsif else unless case when for with range end block capture assign set".split()
)
_IMAGE_TAG = re.compile("fig|img|image|picture|photo", re.IGNORECASE)
IMAGE_NAME = re.compile(r"\.(?:jpe?g|png|gif|webp|avif|svg|bmp|tiff?|heic)\b", re.IGNORECASE)


def hide_templates(copy: MarkedCopy) -> None:
    """Take out code samples, comments and control flow, and put placeholders for the rest."""
    block_starts: dict[str, int] = {}
    is_raw = False
    for tag in _TAG.finditer(copy.original):
        head = None if tag["comment"] else _NAME.match(tag[0])
        if head is None:
            copy.hide(tag)
            continue
        name, is_statement = head["name"], tag["shortcode"] or tag[0].startswith("{%")
        if name == "raw":
            is_raw = not head["closes"]
        is_run = is_statement and not is_raw
        if is_run and name in _UNSHOWN_BLOCKS:
            if not head["closes"]:
                block_starts[name] = tag.start()
            elif name in block_starts:
                copy.replace(block_starts.pop(name), tag.end(), copy.placeholder())
        if name in _CONTROL and not tag["shortcode"]:
            copy.replace(*tag.span(), "")
        else:
            copy.hide(tag, _image(tag, head) if is_run else None)


def _image(tag: re.Match[str], head: re.Match[str]) -> MissingAlt | None:
    """The image without alt text that a shortcode, an include or a plugin's tag draws."""
    name = head["name"]
    is_include = name in ("include", "include_cached", "render")
    if head["closes"] or not (is_include or _IMAGE_TAG.search(name)):
        return None
    named, positional = {}, []
    for argument in _ARGUMENT.finditer(tag[0][head.end() :].rstrip("}>%-/")):
        value = argument[argument.lastgroup or "bare"]
        if argument["key"]:
            named[argument["key"].lower()] = value
        else:
            positional.append(value)
    if is_include:
        name = positional.pop(0) if positional else ""
    has_words = any(" " in value and not IMAGE_NAME.search(value) for value in positional)
    if has_words or not _IMAGE_TAG.search(name) or any("alt" in key for key in named):
        return None
    if tag["shortcode"] and name == "figure" and "src" in named:
        if named.get("caption"):  # which Hugo then uses as the alt text
            return None
        image = MissingAlt(tag.start() + head.end(), named["src"], SHORTCODE_ARGUMENT)
        return as_control(image) if named.get("link") else image
    sources = [value for value in (*named.values(), *positional) if IMAGE_NAME.search(value)]
    sources += [named[key] for key in ("src", "path", "image_path", "image", "url") if key in named]
    if not sources:
        return None
    obstacle = f"only the site's own template says how {name[:50]!r} takes alt text"
    return MissingAlt(tag.start(), sources[0], obstacle=obstacle)

"""The directives of MyST, which is Sphinx's Markdown."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from capnet.alt.missing import MissingAlt, Notation, as_control
from capnet.alt.syntaxes import rst
from capnet.alt.syntaxes.marks import Edit, Placeholders

_IMAGE = re.compile(
    r"^(?P<indent>[ \t>]*+)(?:`{3,}+|~{3,}+|:{3,}+) ?\{(?:image|figure)\} ++(?P<source>[^\r\n`]++)"
    r"(?P<yaml>\r?\n[ \t>]*+---)?",
    re.MULTILINE,
)
_OPTION = re.compile(r"\r?\n[ \t>]*+:([\w-]++):[^\r\n]*+")
_YAML_OPTION = re.compile(r"\r?\n[ \t>]*+(?!---|```|~~~|:::)([\w-]*+)[^\r\n]*+")
_RST = re.compile(
    r"^ *+(`{3,}+|:{3,}+)\{eval-rst\}(?P<body>(?:(?!```|:::).)*+)", re.MULTILINE | re.DOTALL
)
_PROSE_DIRECTIVE = re.compile(
    r"\s*\{(image|figure|figure-md|admonition|attention|caution|danger|error|hint|important|note"
    r"|seealso|tip|warning|margin|sidebar|topic|container|only|table|list-table|dropdown|toggle|div"
    r"|card|grid[\w-]*|tab[\w-]*|eval-rst)\}"
)


def holds_prose(fence_info: str) -> bool:
    """Whether a fence with this first line is a directive whose content is part of the page."""
    return bool(_PROSE_DIRECTIVE.match(fence_info))


def image_edits(text: str, placeholders: Placeholders) -> Iterator[Edit]:
    for directive in _IMAGE.finditer(text):
        option_line = _YAML_OPTION if directive["yaml"] else _OPTION
        option = option_line.match(text, directive.end())
        is_link = False
        while option and option[1] != "alt":
            is_link |= option[1] == "target"
            option = option_line.match(text, option.end())
        if option is None:
            label = f"\n{directive['indent']}{'' if directive['yaml'] else ':'}alt: "
            image = MissingAlt(directive.end(), directive["source"].strip(), _option(label))
            word = placeholders.word("", as_control(image) if is_link else image)
            yield Edit(*directive.span("source"), word)
    for block in _RST.finditer(text):
        start, end = block.span("body")
        images = (replace(i, offset=start + i.offset) for i in rst.read(block["body"]).images)
        yield Edit(start, end, " ".join(["", *(placeholders.word("", i) for i in images), "\n"]))


def _option(label: str) -> Notation:
    """MyST reads an option's value as YAML, of which a JSON string is a part."""
    return Notation(lambda text: label + json.dumps(text, ensure_ascii=False), has_entities=False)

"""Markdown, with what Jekyll, Hugo, MkDocs, MyST and Obsidian add to it."""

import html
import json
import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block

from capnet.alt.missing import Findings, MissingAlt, Notation, as_control
from capnet.alt.sites import Site
from capnet.alt.syntaxes import rst
from capnet.alt.syntaxes.html import mark_tags, read_marked
from capnet.alt.syntaxes.marks import MARK, MarkedCopy
from capnet.alt.syntaxes.templates import IMAGE_NAME, hide_templates
from capnet.markup.markdown import markdown_parser

_EMPTY_BRACKETS = re.compile(r"!\[(?=[ \t]*+\])")
_EMBED = re.compile(r"(?<!\\)!\[\[([^\[\]|\n]++)(?:\|\d++(?:x\d++)?)?\]\]")  # with at most a size
# Admonitions, tabs, footnotes and definitions. Their content is indented, as a list item's is.
_CONTAINER = re.compile(
    r"""^([ \t>]*+)(?:(?:!!!|\?\?\?\+?) ?(?=[\w"])|===[+!]* +(?=")|\[\^[^\]\s]++\]:[ \t]*|: +)""",
    re.MULTILINE,
)
_ADDRESS = re.compile(rf"""({MARK}b\d+ *\]\( *+)([^()<>"'\n]*[^()<>"'\s])(?=\)| +["'])""")
_HOLDS_MARKDOWN = re.compile(r"""<\w++[^<>]*\smarkdown(?!=["']?0)[\s=>]""")
_IMAGE_LINE = re.compile(rf"^[ \t]*+\[?!\[{MARK}b.*", re.MULTILINE)
_BLOCK_TAG = re.compile(r"<(/?)(?:div|figure|table|center|section|details|p)[\s>]", re.IGNORECASE)
_DEEPEST_FENCE = 8

# The directives of MyST, which is Sphinx's Markdown.
_IMAGE_DIRECTIVE = re.compile(
    r"^(?P<indent>[ \t>]*+)(?:`{3,}+|~{3,}+|:{3,}+) ?\{(?:image|figure)\} ++(?P<source>[^\r\n`]++)"
    r"(?P<yaml>\r?\n[ \t>]*+---)?",
    re.MULTILINE,
)
_OPTION = re.compile(r"\r?\n[ \t>]*+:([\w-]++):[^\r\n]*+")
_YAML_OPTION = re.compile(r"\r?\n[ \t>]*+(?!---|```|~~~|:::)([\w-]*+)[^\r\n]*+")
_RST_DIRECTIVE = re.compile(
    r"^ *+(`{3,}+|:{3,}+)\{eval-rst\}(?P<body>(?:(?!```|:::).)*+)", re.MULTILINE | re.DOTALL
)
_PROSE_DIRECTIVE = re.compile(
    r"\s*\{(image|figure|figure-md|admonition|attention|caution|danger|error|hint|important|note"
    r"|seealso|tip|warning|margin|sidebar|topic|container|only|table|list-table|dropdown|toggle|div"
    r"|card|grid[\w-]*|tab[\w-]*|eval-rst)\}"
)

# kramdown and Python-Markdown, which are older than CommonMark.
_LENIENT_GENERATORS = ("Jekyll", "MkDocs")


def find(text: str, site: Site) -> Findings:
    copy = MarkedCopy(text)
    hide_templates(copy)
    _hide_image_directives(copy)
    _hide_rst_directives(copy)
    _hide_embeds(copy)
    mark_tags(copy)
    mark_brackets(copy)
    marked = _CONTAINER.sub(r"\1-   ", re.sub(r"\r\n?", "\n", copy.text()))
    if site.generator in _LENIENT_GENERATORS:  # an address may have spaces
        marked = _ADDRESS.sub(lambda image: image[1] + image[2].replace(" ", "%20"), marked)
    parser = parser_with_markdown_in(_HOLDS_MARKDOWN)
    return read_marked(rendered(marked, parser, site), copy)


def mark_brackets(copy: MarkedCopy) -> None:
    """Give each `![]` an alt text that holds its offset in the page."""
    for brackets in _EMPTY_BRACKETS.finditer(copy.original):
        copy.replace(*brackets.span(), f"![{MARK}b{brackets.end()}")


def parser_with_markdown_in(opening_tag: re.Pattern[str]) -> MarkdownIt:
    """A line that starts with such a tag does not start a block of raw HTML."""

    def rule(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
        start = state.bMarks[line] + state.tShift[line]
        if opening_tag.match(state.src, start, state.eMarks[line]):
            return False
        return html_block(state, line, end_line, silent)

    parser = markdown_parser()
    parser.block.ruler.at("html_block", rule, {"alt": ["paragraph", "reference", "blockquote"]})
    return parser


def rendered(marked: str, parser: MarkdownIt, site: Site, depth: int = 0) -> str:
    """As HTML in which only code samples are code."""
    tokens = parser.parse(marked)
    open_blocks, has_markdown_in_html = 0, bool(_HOLDS_MARKDOWN.search(marked))
    for token in tokens:
        if token.type == "fence" and depth < _DEEPEST_FENCE and _holds_prose(token.info):
            content = f"{token.info}\n\n{token.content}"
            token.type, token.content = "html_block", rendered(content, parser, site, depth + 1)
        elif token.type == "code_block" and open_blocks:
            token.type = "html_block"
        elif token.type == "code_block" and site.generator == "Hugo":  # shortcodes run even here
            token.type, token.content = "html_block", html.escape(token.content)
        elif token.type == "html_block" and has_markdown_in_html:  # on the line after some HTML
            token.content = _IMAGE_LINE.sub(
                lambda line: parser.renderInline(line[0]), token.content
            )
        if token.type == "html_block" and site.generator in _LENIENT_GENERATORS:
            for slash in _BLOCK_TAG.findall(token.content):  # HTML lasts until its closing tag
                open_blocks = max(open_blocks + (-1 if slash else 1), 0)
    return str(parser.renderer.render(tokens, parser.options, {}))


def _holds_prose(fence_info: str) -> bool:
    """Whether the content of a fence with this first line is part of the page, and not code."""
    return fence_info.strip() == "mdx-code-block" or bool(_PROSE_DIRECTIVE.match(fence_info))


def _hide_embeds(copy: MarkedCopy) -> None:
    obstacle = "an Obsidian embed; write it as ![](address) to have it filled"
    for embed in _EMBED.finditer(copy.original):
        if IMAGE_NAME.search(embed[1]):
            copy.hide(embed, MissingAlt(embed.start(), embed[1], obstacle=obstacle))


def _hide_image_directives(copy: MarkedCopy) -> None:
    for directive in _IMAGE_DIRECTIVE.finditer(copy.original):
        option_line = _YAML_OPTION if directive["yaml"] else _OPTION
        options, end = set(), directive.end()
        while "alt" not in options and (option := option_line.match(copy.original, end)):
            options.add(option[1])
            end = option.end()
        if "alt" not in options:
            label = f"\n{directive['indent']}{'' if directive['yaml'] else ':'}alt: "
            image = MissingAlt(directive.end(), directive["source"].strip(), _myst_option(label))
            word = copy.placeholder(as_control(image) if "target" in options else image)
            copy.replace(*directive.span("source"), word)


def _myst_option(label: str) -> Notation:
    """MyST reads an option's value as YAML, and a JSON string is valid YAML."""
    return Notation(lambda text: label + json.dumps(text, ensure_ascii=False), has_entities=False)


def _hide_rst_directives(copy: MarkedCopy) -> None:
    for block in _RST_DIRECTIVE.finditer(copy.original):
        start, end = block.span("body")
        words = map(copy.placeholder, rst.find(block["body"], Site()).images_from(start))
        copy.replace(start, end, " ".join(["", *words, "\n"]))

"""Markdown, with what Jekyll, Hugo, MkDocs, MyST and Obsidian add to it."""

import html
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.token import Token

from capnet.alt.missing import Findings, MissingAlt
from capnet.alt.sites import Site
from capnet.alt.syntaxes import myst
from capnet.alt.syntaxes.html import front_matter_edits, read_marked, tag_marks
from capnet.alt.syntaxes.marks import MARK, Edit, Placeholders, edited
from capnet.alt.syntaxes.templates import IMAGE_NAME, template_edits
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

# kramdown and Python-Markdown, which are older than CommonMark.
_LENIENT_GENERATORS = ("Jekyll", "MkDocs")


def find(text: str, site: Site) -> Findings:
    placeholders = Placeholders()
    edits = [
        *front_matter_edits(text, placeholders),
        *template_edits(text, placeholders),
        *myst.image_edits(text, placeholders),
        *_embed_edits(text, placeholders),
        *tag_marks(text),
        *bracket_marks(text),
    ]
    marked = _CONTAINER.sub(r"\1-   ", re.sub(r"\r\n?", "\n", edited(text, edits)))
    if site.generator in _LENIENT_GENERATORS:  # an address may have spaces
        marked = _ADDRESS.sub(lambda image: image[1] + image[2].replace(" ", "%20"), marked)
    parser = parser_with_markdown_in(_HOLDS_MARKDOWN)
    return read_marked(rendered(marked, parser, site), placeholders)


def bracket_marks(text: str) -> Iterator[Edit]:
    for brackets in _EMPTY_BRACKETS.finditer(text):
        yield Edit(*brackets.span(), f"![{MARK}b{brackets.end()}")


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
        if token.type == "fence" and depth < _DEEPEST_FENCE and _holds_prose(token):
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


def _holds_prose(fence: Token) -> bool:
    return fence.info.strip() == "mdx-code-block" or myst.holds_prose(fence.info)


def _embed_edits(text: str, placeholders: Placeholders) -> Iterator[Edit]:
    obstacle = "an Obsidian embed; write it as ![](address) to have it filled"
    for embed in _EMBED.finditer(text):
        if IMAGE_NAME.search(embed[1]):
            yield placeholders.replace(
                embed, MissingAlt(embed.start(), embed[1], obstacle=obstacle)
            )

"""reStructuredText. docutils keeps no offsets, and reads only directives that it knows."""

import re
from dataclasses import dataclass

from capnet.alt.missing import Findings, MissingAlt, Notation, as_control
from capnet.alt.sites import Site
from capnet.alt.syntaxes import html

_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n|\Z)")
# Bullets, numbers and field names, after which a block may start on the same line.
_MARKERS = re.compile(r"[ \t]*+(?:(?:[-*+]|\(?(?:\d++|#|[a-zA-Z])[.)]|:[\w -]++:) ++)*+")
_DIRECTIVE = re.compile(r"\.\. ++(?:\|[^|]++\| ++)?(?P<name>[\w.+-]++(?::[\w.+-]++)*+) ?::(?!\S)")
_COMMENT = re.compile(r"\.\.(?!\S)(?! ++[\[_])")  # not a footnote, or a link's target
_IN_CELL = re.compile(r"(?:\| | {2})\.\. (?:image|figure):: ++([^\s|]*+)")
_OPTION = re.compile(r":([\w-]++):(?!\S)")
_UNPARSED_DIRECTIVES = frozenset(
    "code code-block sourcecode literalinclude parsed-literal doctest testcode testoutput math "
    "code-tab ipython jupyter-execute plot graphviz mermaid raw toctree".split()
)
_TALLEST_CELL = 20


@dataclass(frozen=True)
class _Line:
    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def indent(self) -> int:
        return self.column(len(self.text) - len(self.text.lstrip()))

    def column(self, index: int) -> int:
        return len(self.text[:index].expandtabs())


def find(text: str, site: Site) -> Findings:
    lines = [_Line(line.start(), line[1]) for line in _LINE.finditer(text)]
    images, prose, number = [], [], 0
    while number < len(lines):
        line, following = lines[number], number + 1
        markers = _MARKERS.match(line.text)
        assert markers
        column, rest = line.column(markers.end()), line.text[markers.end() :].rstrip()
        if directive := _DIRECTIVE.match(rest):
            name, argument = directive["name"].lower(), rest[directive.end() :].strip()
            if name in ("image", "figure"):
                image, following = _image(lines, number, column, argument)
                images += [image] if image else []
            elif name in _UNPARSED_DIRECTIVES:
                following = _block_end(lines, number, column)
                if name == "raw" and "html" in argument.split():
                    body = text[line.end : lines[following - 1].end]
                    images += html.find(body, site).images_from(line.end)
        elif _COMMENT.match(rest):
            is_empty = rest == ".." and following < len(lines) and not lines[following].text.strip()
            following = following if is_empty else _block_end(lines, number, column)
        else:
            images += _images_in_cells(lines, number)
            prose.append(rest)
            if rest.endswith("::"):  # a literal block follows
                following = _block_end(lines, number, column)
        number = following
    return Findings(images, " ".join(prose))


def _block_end(lines: list[_Line], number: int, column: int) -> int:
    """The first line after `number` that is not indented beyond `column`."""
    for later in range(number + 1, len(lines)):
        if lines[later].text.strip() and lines[later].indent <= column:
            return later
    return len(lines)


def _image(
    lines: list[_Line], number: int, column: int, argument: str
) -> tuple[MissingAlt | None, int]:
    """The directive's image if it has no `:alt:`, and the line after its options."""
    address, last_of_address, options = [argument], lines[number], set()
    end = number + 1
    while end < len(lines) and lines[end].text.strip() and lines[end].indent > column:
        if option := _OPTION.match(lines[end].text.lstrip()):
            options.add(option[1].lower())
        elif not options:
            address.append(lines[end].text.strip())
            last_of_address = lines[end]
        end += 1
    if "alt" in options:
        return None, end
    # The new option must line up with the others, or with the caption.
    below = next((lines[n] for n in range(number + 1, len(lines)) if lines[n].text.strip()), None)
    indent = " " * (below.indent if below and below.indent > column else column + 3)
    notation = Notation(lambda text: f"\n{indent}:alt: {text}", has_entities=False)
    image = MissingAlt(last_of_address.end, "".join(address).replace("\\ ", " "), notation)
    return as_control(image) if "target" in options else image, end


def _images_in_cells(lines: list[_Line], number: int) -> list[MissingAlt]:
    line, images = lines[number], []
    for directive in _IN_CELL.finditer(line.text):
        start = directive.start() + 2
        below = (row.text[start : start + 20] for row in lines[number + 1 : number + _TALLEST_CELL])
        options = (_OPTION.match(cell.lstrip()) for cell in below)
        first_other = next((option for option in options if not option or option[1] == "alt"), None)
        if first_other is None:
            obstacle = "in a drawn table, whose lines would have to be drawn again"
            images.append(MissingAlt(line.start + start, directive[1], obstacle=obstacle))
    return images

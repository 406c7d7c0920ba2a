"""Drawing an SVG as a browser draws it in an `<img>`: without reading any other file."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from capnet.errors import optional
from capnet.storage.files import MAX_DOCUMENT_BYTES

_SIDE = 1024  # the longer one; enough to read a chart's title
_START = re.compile(r"\W{0,3}?\s*<(?:svg[\s>:]|[?!].*<svg[\s>:])", re.DOTALL)
_HEAD = 16384  # bytes, which hold what editors write before the first element
_MAX_SECONDS = 60
_NAMESPACE = "http://www.w3.org/2000/svg"
_INSIDE_THE_FILE = re.compile(r"#[^/\\]*\Z|\s*data:[^,]*,")
_MADE_UP = re.compile(
    r"(?i)^(artboard|asset|combined shape|frame|group|icon|image|layer|logo|page|path|rectangle"
    r"|shape|slice|svg|untitled)( copy)?[\W\d]*$|[/_@]|\.svg$"
)
_NEARLY_WHITE = 235
_DARK = (32, 32, 32)
_DRAW = """
import json, sys, resvg_py
svg, options = sys.stdin.buffer.read().decode(), json.loads(sys.argv[1])
sys.stdout.buffer.write(resvg_py.svg_to_bytes(svg, **options))
"""


def is_svg(content: bytes) -> bool:
    head = content[:_HEAD].replace(b"\0", b"").decode("ascii", "ignore")  # UTF-16 too
    return bool(_START.match(head))


def draw_svg(content: bytes) -> Image.Image:
    """On a white background, or on a dark one if the drawing is all white."""
    drawing = Image.open(io.BytesIO(_as_png(_self_contained(content)))).convert("RGBA")
    pixels = np.asarray(drawing)
    painted = pixels[pixels[..., 3] > 127, :3]
    is_white = painted.size > 0 and painted.min() >= _NEARLY_WHITE
    background = Image.new("RGBA", drawing.size, _DARK if is_white else "white")
    return Image.alpha_composite(background, drawing).convert("RGB")


def svg_title(content: bytes) -> str:
    """The name that its author gave the drawing, unless an editor made it up."""
    title = " ".join(_parsed(content).findtext("{*}title", "").split())
    return "" if _MADE_UP.search(title) else title


def _parsed(content: bytes) -> Any:
    from lxml import etree

    if len(content) > MAX_DOCUMENT_BYTES:
        raise ValueError(f"the SVG is over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB")
    # Illustrator writes its namespaces as entities. An embedded photo is one huge attribute.
    parser = etree.XMLParser(resolve_entities="internal", no_network=True, huge_tree=True)
    try:
        return etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise ValueError(f"not a valid SVG: {error.msg}") from error


def _self_contained(content: bytes) -> bytes:
    """resvg makes no requests, but it would read the local files that an image names."""
    from lxml import etree

    root = _parsed(content)
    for element in root.iter(etree.Element):
        for name, value in element.items():
            if name.rpartition("}")[2] == "href" and not _INSIDE_THE_FILE.match(value):
                del element.attrib[name]
    if root.tag == "svg":  # as it was cut from a page
        root.set("xmlns", _NAMESPACE)
    return bytes(etree.tostring(root, encoding="utf-8"))


def _as_png(svg: bytes) -> bytes:
    """In a process of its own: a long chain of references overflows resvg's stack."""
    optional("resvg_py", "svg")
    command = [sys.executable, "-P", "-c", _DRAW, json.dumps(_options())]
    try:
        drawn = subprocess.run(command, input=svg, capture_output=True, timeout=_MAX_SECONDS)
    except subprocess.TimeoutExpired:
        raise ValueError(f"drawing the SVG is over the limit of {_MAX_SECONDS} seconds") from None
    if drawn.returncode:
        errors = re.findall(r"(?m)^ValueError: (.*)", drawn.stderr.decode(errors="replace"))
        raise ValueError(f"the SVG cannot be drawn: {errors[-1] if errors else 'resvg crashed'}")
    return drawn.stdout


def _options() -> dict[str, Any]:
    """With matplotlib's fonts, so that a file gives the same pixels on every machine."""
    import matplotlib

    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    families = ("font", "serif", "sans_serif", "cursive", "fantasy")
    return {
        "width": _SIDE,
        "height": _SIDE,
        "dpi": 96,
        "skip_system_fonts": True,
        "font_files": [str(fonts / f"DejaVuSans{face}.ttf") for face in ("", "-Bold", "Mono")],
        "monospace_family": "DejaVu Sans Mono",
        **{f"{family}_family": "DejaVu Sans" for family in families},
    }

"""The syntaxes of pages. Each is a function from a page's text to the images that lack alt text."""

import os
from collections.abc import Callable
from pathlib import Path

from capnet.alt.missing import Findings
from capnet.alt.sites import Site
from capnet.alt.syntaxes import components, html, markdown, mdx, rst
from capnet.markup.markdown import MARKDOWN_SUFFIXES, PAGE_SUFFIXES

Syntax = Callable[[str, Site], Findings]

SYNTAXES: dict[str, Syntax] = {
    **dict.fromkeys([*sorted(PAGE_SUFFIXES), ".liquid", ".njk"], html.find),
    **dict.fromkeys(sorted(MARKDOWN_SUFFIXES), markdown.find),
    ".mdx": mdx.find,
    ".rst": rst.find,
    **dict.fromkeys([".astro", ".jsx", ".svelte", ".tsx", ".vue"], components.find),
}


def syntax_of(path: Path, site: Site) -> Syntax | None:
    suffix = path.suffix.lower()
    if site.generator == "Docusaurus":
        if suffix == ".md":
            suffix = ".mdx"
        elif suffix == ".js" and site.folder / "src" in Path(os.path.abspath(path)).parents:
            suffix = ".jsx"
    return SYNTAXES.get(suffix)

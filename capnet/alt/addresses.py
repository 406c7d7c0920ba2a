"""From an image's address in a page to its file."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from capnet.alt.missing import BRACKETS, MissingAlt
from capnet.alt.sites import Site

# Template code that stands for the site's top, or for a fixed address below it.
_TOP = r"(?:site\.(?:baseurl|url|github\.url)|\$?\.?site\.baseurl|base_?url)"
_FILTER = rf"(?:relative_url|absolute_url|relurl|absurl|url|(?:prepend|append): *{_TOP})"
_QUOTED = r"""["'](?P<address>[^"']*)["']"""
_FIXED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<address>){_TOP}(?: *\| *{_FILTER})*",
        rf"{_QUOTED}(?: *\| *{_FILTER})+",
        rf"(?:relurl|absurl) +{_QUOTED}",
        r"link +(?P<address>\S+)",
    )
]
_TEMPLATE_TAG = re.compile(r"\{[{%][-<%]?(?P<code>[^{}]*?)[->%]?[}%]\}")
_ANY_SUFFIX = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")  # Sphinx's `name.*`
_MAX_LENGTH = 4096


def image_file(image: MissingAlt, page: Path, site: Site, roots: Sequence[Path]) -> Path:
    """Addresses from "/" are looked for under each of `roots`. A ValueError says why none fits."""
    name = _local_name(image.source, site)
    if name.startswith("@site/") and site.generator == "Docusaurus":
        places = [site.folder / name.removeprefix("@site/")]
    elif name.startswith("/"):
        base = urlsplit(site.url).path.rstrip("/")
        names = dict.fromkeys([name.removeprefix(f"{base}/"), name])
        places = [root / below.lstrip("/") for root in roots for below in names]
    else:
        places = list(_relative_places(name, image, page, site))
    if name.endswith(".*"):
        places = [place.with_suffix(suffix) for place in places for suffix in _ANY_SUFFIX]
    if file := next(filter(os.path.isfile, places), None):
        return file
    if any(map(os.path.isdir, places)):
        raise ValueError("a folder, not an image")
    if name.startswith("/"):
        raise ValueError(f"not under {roots[0]}; give the site's top folder with `root`")
    # There is no such file. Reading it will say so, with this path.
    return places[0] if name.startswith("@site/") else page.parent / name


def _local_name(source: str, site: Site) -> str:
    source = source.strip().replace("\\", "/").removeprefix("pathname://")
    if source[:5].lower() == "data:":
        raise ValueError("an image inside the page, which is not read")
    if len(source) > _MAX_LENGTH:
        raise ValueError(f"the address is over the limit of {_MAX_LENGTH} characters")
    address = urlsplit(_without_templates(source, site))
    top = urlsplit(site.url)
    is_own = address.netloc == top.netloc != "" and address.path.startswith(top.path)
    if not is_own and (address.scheme or address.netloc or address.path.startswith("//")):
        raise ValueError("a remote image, which is not fetched")
    if not (name := os.fsdecode(unquote_to_bytes(address.path)).replace("\\", "/")):
        raise ValueError("the image has no address")
    return name


def _without_templates(source: str, site: Site) -> str:
    starts_at_top = False

    def evaluate(tag: re.Match[str]) -> str:
        nonlocal starts_at_top
        code = tag["code"].strip()
        if fixed := next(filter(None, (pattern.fullmatch(code) for pattern in _FIXED)), None):
            starts_at_top = True
            return fixed["address"]
        value = site.variables.get(code.lower().removeprefix("site."))
        return value if code.startswith("site.") and isinstance(value, str) else tag[0]

    address = _TEMPLATE_TAG.sub(evaluate, source)
    if re.search(r"\{[{%]|<[%?]", address):
        raise ValueError("the address is known only when the site is built")
    return "/" + address.lstrip("/") if starts_at_top and "://" not in address else address


def _relative_places(name: str, image: MissingAlt, page: Path, site: Site) -> Iterator[Path]:
    """A browser starts from where the page is served: for a.md, often a folder a/."""
    beside = page.parent / name
    is_index = page.stem.partition(".")[0].lower() in ("index", "_index", "readme")
    served = Path(os.path.abspath(page.parent / ("" if is_index else page.stem) / name))
    if site.generator == "MkDocs" and image.notation is not BRACKETS and page.suffix != ".html":
        yield served  # MkDocs corrects the addresses of Markdown's images, but not of tags
    yield beside
    if site.generator in ("Hugo", "Jekyll"):
        yield served
    if site.generator == "Hugo":  # which serves all its roots as one, and shortcodes look in them
        below = [served.relative_to(root) for root in site.roots if served.is_relative_to(root)]
        yield from (root / path for path in (*below, Path(name)) for root in site.roots)

"""Self-contained HTML. Every value is escaped, and pictures are part of the page."""

from __future__ import annotations

import base64
import functools
import io
from typing import Any

from capnet.errors import PhotoError
from capnet.images import Photo, load_photo

_SIDE = 320


def render(macro: str, *arguments: Any, **keywords: Any) -> str:
    """One macro of `assets/pages.html`."""
    return str(getattr(_macros(), macro)(*arguments, **keywords))


def thumbnail(photo: Photo | None) -> str:
    """A data URL, or nothing if the photo has gone since it was captioned."""
    if photo is None:
        return ""
    try:
        image = load_photo(photo, _SIDE)
    except PhotoError:
        return ""
    image.thumbnail((_SIDE, _SIDE))
    image.save(content := io.BytesIO(), "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()


@functools.cache
def _macros() -> Any:
    import jinja2

    def as_text(value: object) -> object:
        """A file's name need not be text."""
        return value.encode(errors="replace").decode() if type(value) is str else value

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("capnet", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("pages.html").module

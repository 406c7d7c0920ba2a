"""What the review page asks for. These routes are the page's own, and may change with it."""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field, StringConstraints

from capnet.errors import CapnetError
from capnet.photos.load import load_photo
from capnet.server.replies import Json
from capnet.server.review.collection import Collection
from capnet.server.review.editor import ConflictError, version
from capnet.server.review.entries import Entry, checked_path
from capnet.server.review.listing import Order, Show, listed

_ASSETS = Path(__file__).parents[2] / "assets" / "review"
# Not guessed from the system's tables, where Windows may call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_SIDES = {"small": 560, "large": 1800}


class Edit(BaseModel):
    version: str
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
    keywords: list[Annotated[str, Field(max_length=200)]] = Field(max_length=1000)
    accept: bool


class TaughtName(BaseModel):
    name: str
    photos: list[str] = Field(min_length=1, max_length=100)


def routes(collection: Collection) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    editor, teacher = collection.editor, collection.teacher
    assets = {path.name: path for path in _ASSETS.iterdir()}

    def find(photo_id: str) -> Entry:
        if (entry := collection.entry(photo_id)) is None:
            raise HTTPException(404, "there is no such photo in the folder")
        return entry

    def edited(entry: Entry, edit: Callable[[], None]) -> Json:
        """A failure comes with the photo as it is now, for the page to show."""
        try:
            edit()
        except CapnetError as error:
            status = 409 if isinstance(error, ConflictError) else 400
            message = _short(str(error), collection)
            return Json({"error": message, "card": _card(entry, collection)}, status)
        return Json({"card": _card(entry, collection)})

    @router.get("/")
    def page() -> Response:
        collection.list_again()
        return asset("index.html")

    @router.get("/review/assets/{name}")
    def asset(name: str) -> Response:
        if name not in assets:
            raise HTTPException(404)
        return Response(assets[name].read_bytes(), media_type=_TYPES[assets[name].suffix])

    @router.get("/review/status")
    def status() -> Json:
        return Json(_status(collection))

    @router.get("/review/photos")
    def photos(
        query: Annotated[str, Query(max_length=500)] = "", show: Show = "all", order: Order = "name"
    ) -> Json:
        return Json([entry.id for entry in listed(collection, query, show, order)])

    @router.get("/review/cards")
    def cards(ids: Annotated[str, Query(max_length=4000)]) -> Json:
        """Of the photos on screen."""
        entries = list(filter(None, map(collection.entry, ids.split(","))))
        collection.captioning.hurry(entries)
        for entry in entries:
            editor.refresh(entry)
        return Json([_card(entry, collection) for entry in entries])

    @router.get("/review/photos/{photo_id}/{size}.jpg")
    def picture(photo_id: str, size: Literal["small", "large"]) -> Response:
        side = _SIDES[size]
        image = load_photo(checked_path(find(photo_id).path, collection.folder), side * 2 // 3)
        image.thumbnail((side, side))
        image.save(content := io.BytesIO(), "JPEG", quality=85)
        headers = {"Cache-Control": "private, max-age=3600"}  # the address holds the file's state
        return Response(content.getvalue(), media_type="image/jpeg", headers=headers)

    @router.put("/review/photos/{photo_id}")
    def save(photo_id: str, edit: Edit) -> Json:
        entry = find(photo_id)
        return edited(
            entry, lambda: editor.save(entry, edit.version, edit.text, edit.keywords, edit.accept)
        )

    @router.post("/review/photos/{photo_id}/undo")
    def undo(photo_id: str) -> Json:
        entry = find(photo_id)
        return edited(entry, lambda: editor.undo(entry))

    @router.post("/review/names")
    def teach(taught: TaughtName) -> Json:
        entries = [find(photo_id) for photo_id in taught.photos]
        if bad := next((entry for entry in entries if entry.unreadable), None):
            raise CapnetError(f"{bad.name}: {bad.unreadable}")
        with collection.notices.collecting():
            teacher.teach(taught.name, [entry.path for entry in entries])
        return status()

    @router.delete("/review/names")
    def forget(name: str) -> Json:
        with collection.notices.collecting():
            teacher.forget(name)
        return status()

    return router


def _status(collection: Collection) -> dict[str, Any]:
    entries = collection.entries()
    taught = collection.teacher.examples.items()
    return {
        "folder": collection.folder.name,
        "listing": collection.listings,
        "photos": len(entries),
        "pending": sum(map(collection.captioning.is_pending, entries)),
        "reviewed": sum(entry.is_reviewed for entry in entries),
        "unreadable": sum(bool(entry.unreadable) for entry in entries),
        "problems": sum(bool(entry.problem) for entry in entries),
        "hasKeywords": collection.editor.sidecars.has_keywords,
        "canTeach": collection.can_teach,
        "names": [{"name": name, "examples": len(paths)} for name, paths in taught],
        "notices": [_short(notice, collection) for notice in collection.notices.latest()],
    }


def _card(entry: Entry, collection: Collection) -> dict[str, Any]:
    has_keywords = collection.editor.sidecars.has_keywords
    return {
        "id": entry.id,
        "name": entry.name,
        "state": "-".join(map(str, entry.state or ())),
        "text": entry.shown_text,
        "keywords": entry.shown_keywords if has_keywords else [],
        "choices": [choice._asdict() for choice in entry.choices],
        "suggested": list(entry.keywords) if has_keywords else [],
        "pending": collection.captioning.is_pending(entry),
        "reviewed": entry.is_reviewed,
        "unreadable": entry.unreadable,
        "problem": _short(entry.problem, collection),
        "version": version(entry.saved),
        "edits": len(entry.history),
    }


def _short(message: str, collection: Collection) -> str:
    """With paths as the page shows them, from the folder down."""
    return message.replace(f"{collection.folder}{os.sep}", "")

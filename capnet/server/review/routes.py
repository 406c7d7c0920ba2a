"""What the review page asks for. These routes are the page's own, and may change with it."""

import functools
import io
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field, StringConstraints

from capnet.errors import CapnetError
from capnet.naming.folder_names import example_of
from capnet.photos.load import decode_photo
from capnet.server.replies import Json, asset
from capnet.server.review.collection import Collection
from capnet.server.review.editor import version
from capnet.server.review.entries import ConflictError, Entry

Show = Literal["all", "open", "reviewed", "problems"]
Order = Literal["name", "confidence"]

_SHOWN: dict[Show, Callable[[Entry], object]] = {
    "all": lambda entry: True,
    "open": lambda entry: not (entry.is_reviewed or entry.unreadable),
    "reviewed": lambda entry: entry.is_reviewed,
    "problems": lambda entry: entry.problem,
}
_SEARCHED = 300  # the most photos that are found by their look
_SIDES = {"small": 560, "large": 1800}


class Seen(BaseModel):
    id: str
    content: str  # the digest of the picture that was shown


class Edit(BaseModel):
    content: str
    version: str
    text: Annotated[str, StringConstraints(strip_whitespace=True, max_length=20_000)]
    keywords: list[Annotated[str, Field(max_length=200)]] = Field(max_length=1000)
    accept: bool


class TaughtName(BaseModel):
    name: str
    photos: list[Seen] = Field(min_length=1, max_length=100)


def routes(collection: Collection) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    editor, teacher = collection.editor, collection.teacher

    def find(photo_id: str) -> Entry:
        if (entry := collection.entry(photo_id)) is None:
            raise HTTPException(404, "the photo is no longer there")
        return entry

    def refused(entry: Entry, error: CapnetError) -> Json:
        """With the photo as it is now, for the page to show."""
        editor.refresh(entry)
        status = 409 if isinstance(error, ConflictError) else 400
        message = collection.shortened(str(error))
        return Json({"error": message, "card": _card(entry, collection)}, status)

    @functools.lru_cache(maxsize=1)
    def counts(revision: str) -> dict[str, Any]:
        """An idle page keeps asking, and must cost nothing in a large folder."""
        entries = collection.entries()
        return {
            "revision": revision,
            "photos": len(entries),
            "pending": sum(map(collection.captioning.is_pending, entries)),
            "reviewed": sum(entry.is_reviewed for entry in entries),
            "problems": sum(bool(entry.problem) for entry in entries),
        }

    @router.get("/")
    def page() -> Response:
        collection.list_again()  # a network disk tells of no changes
        return asset("index.html")

    @router.get("/review/status")
    def status() -> Json:
        collection.is_listed.wait()
        names = [{"name": name, "examples": len(each)} for name, each in teacher.names.items()]
        return Json(
            {
                "folder": collection.folder.name,
                "listing": collection.listings,
                **counts(collection.revision),
                "canUndo": bool(editor.steps),
                "hasKeywords": editor.sidecars.has_keywords,
                "canTeach": collection.can_teach,
                "names": names,
                "notices": list(map(collection.shortened, collection.notices.latest())),
            }
        )

    @router.get("/review/photos")
    def photos(
        query: Annotated[str, Query(max_length=500)] = "", show: Show = "all", order: Order = "name"
    ) -> Json:
        entries = _found(collection, query) if query.strip() else collection.entries()
        entries = list(filter(_SHOWN[show], entries))
        if order == "confidence":
            entries.sort(key=_doubt_first)
        return Json([entry.id for entry in entries])

    @router.get("/review/cards")
    def cards(ids: Annotated[str, Query(max_length=4000)]) -> Json:
        """Of the photos on screen."""
        entries = list(filter(None, map(collection.entry, ids.split(","))))
        collection.captioning.hurry(entries)
        for entry in entries:
            editor.refresh(entry)
        return Json([_card(entry, collection) for entry in entries])

    @router.get("/review/photos/{photo_id}/{size}.jpg")
    def picture(photo_id: str, size: Literal["small", "large"], content: str = "") -> Response:
        entry, side = find(photo_id), _SIDES[size]
        file = entry.content(collection.folder, content or entry.digest)
        image = decode_photo(file, entry.name, side * 2 // 3)
        image.thumbnail((side, side))
        image.save(jpeg := io.BytesIO(), "JPEG", quality=85)
        headers = {"Cache-Control": "private, max-age=3600"} if content else {}
        return Response(jpeg.getvalue(), media_type="image/jpeg", headers=headers)

    @router.put("/review/photos/{photo_id}")
    def save(photo_id: str, edit: Edit) -> Json:
        entry = find(photo_id)
        try:
            editor.save(entry, edit.content, edit.version, edit.text, edit.keywords, edit.accept)
        except CapnetError as error:
            return refused(entry, error)
        return Json({"card": _card(entry, collection)})

    @router.post("/review/undo")
    @router.post("/review/photos/{photo_id}/undo")
    def undo(photo_id: str | None = None) -> Json:
        """The last step of one photo, or of all."""
        with editor.lock:
            steps = [step for step in editor.steps if photo_id in (None, step.photo)]
            if not steps:
                raise CapnetError("there is no edit to undo")
            step = steps[-1]
            if not step.photo:  # it changed the taught names
                editor.undo(step)
                collection.load_names()
                return Json({})
            if (entry := collection.entry(step.photo)) is None:
                editor.forget_steps(step.photo)
                raise HTTPException(404, "the photo is no longer there")
            try:
                editor.undo_edit(step, entry)
            except CapnetError as error:
                return refused(entry, error)
            return Json({"card": _card(entry, collection)})

    @router.post("/review/names")
    def teach(taught: TaughtName) -> Json:
        seen = [(find(photo.id), photo.content) for photo in taught.photos]
        examples = [example_of(e.content(collection.folder, digest), e.name) for e, digest in seen]
        with editor.lock, collection.notices.collecting("names"):
            teacher.teach(taught.name, examples)
        return status()

    @router.delete("/review/names")
    def forget(name: str) -> Json:
        with editor.lock, collection.notices.collecting("names"):
            teacher.forget(name)
        return status()

    return router


def _found(collection: Collection, query: str) -> list[Entry]:
    """First the photos whose name, caption or keywords have every word, then those like it."""
    words = [re.compile(rf"(?<![^\W_]){re.escape(word)}", re.I) for word in query.split()]

    def has_words(entry: Entry) -> bool:
        text = " ".join([entry.name, entry.shown_text, *entry.shown_keywords])
        return all(word.search(text) for word in words)

    exact = dict.fromkeys(filter(has_words, collection.entries()))
    try:
        similar = [entry for entry, _ in collection.search(query, _SEARCHED, only_fitting=True)]
    except CapnetError:  # such as a file's name, which this model has no words for
        if not exact:
            raise
        similar = []
    best = [entry for entry in similar if entry in exact]
    return list(dict.fromkeys([*best, *exact, *similar]))


def _doubt_first(entry: Entry) -> tuple[bool, bool, float]:
    """What has no caption yet comes after what has, and what is reviewed comes last."""
    confidence = entry.choices[0].confidence if entry.choices else 0.0
    return entry.is_reviewed, not entry.choices, confidence


def _card(entry: Entry, collection: Collection) -> dict[str, Any]:
    has_keywords = collection.editor.sidecars.has_keywords
    return {
        "id": entry.id,
        "name": entry.name,
        "content": entry.digest,
        "text": entry.shown_text,
        "confidence": entry.confidence,
        "keywords": entry.shown_keywords if has_keywords else [],
        "choices": [choice._asdict() for choice in entry.choices],
        "suggested": list(entry.keywords) if has_keywords else [],
        "pending": collection.captioning.is_pending(entry),
        "reviewed": entry.is_reviewed,
        "unreadable": collection.shortened(entry.unreadable),
        "problem": collection.shortened(entry.problem),
        "version": version(entry.saved),
        "edits": sum(step.photo == entry.id for step in collection.editor.steps),
    }

"""capnet's own API."""

import json
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, UploadFile
from pydantic import BaseModel, ConfigDict, Field, create_model

import capnet
from capnet.captions import DoubtPolicy
from capnet.decoding import DecodingOptions
from capnet.errors import CapnetError, PhotoError
from capnet.naming.keywords import MOST_KEYWORDS
from capnet.outputs.lines import JsonLines
from capnet.photos.load import PhotoBytes
from capnet.server.batcher import Result
from capnet.server.replies import Failure, Json, documented
from capnet.server.review.collection import Collection
from capnet.server.service import Service

_LISTS = ("ban", "must")


class _Steering(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    keywords: int | None = Field(None, ge=1, le=MOST_KEYWORDS, description="How many to give")
    min_confidence: float | None = Field(None, ge=0, le=1, description="Below it, doubtful")
    doubtful: Literal["withhold", "mark"] | None = None
    neutral: bool | None = Field(None, description="Never guess anyone's gender")
    sentence_case: bool | None = None
    prefix: str | None = Field(None, description="The words that every caption starts with")
    ban: list[str] | None = Field(None, description="Words never to write")
    must: list[str] | None = Field(None, description="Words always to write")


# With their ranges, but without their defaults, which are the model's.
_DECODING: dict[str, Any] = {
    name: (field.rebuild_annotation() | None, None)
    for name, field in DecodingOptions.model_fields.items()
}
Options = create_model("Options", __base__=_Steering, **_DECODING)


class Alternative(BaseModel):
    caption: str
    logprob: float
    confidence: float
    finished: bool
    doubtful: bool | None = None


class Captioned(Alternative):
    image: str
    kind: str | None
    keywords: list[str] | None = None
    alternatives: list[Alternative] | None = None


class Unreadable(BaseModel):
    image: str
    error: str


class Hit(BaseModel):
    image: str
    score: float


class Health(BaseModel):
    status: Literal["ok"]
    version: str
    queued: int


def routes(service: Service, collection: Collection | None) -> APIRouter:
    router = APIRouter(tags=["capnet"], responses=documented(Failure))

    @router.post("/caption", response_model=list[Captioned | Unreadable])
    async def caption(
        client: Request,
        photos: list[UploadFile],
        query: Annotated[Options, Query()],  # type: ignore[valid-type]
    ) -> Json:
        """A result for each photo, in order. Options may also be sent as fields of the form."""
        options = _given(query) | _given(await _form_options(client))
        doubt = DoubtPolicy.of(
            options.pop("min_confidence", service.doubt.min_confidence),
            options.pop("doubtful", "withhold"),  # `capnet serve` has no flag for it
        )
        uploads = [PhotoBytes(await photo.read(), photo.filename or "") for photo in photos]
        await client.close()  # frees the form's own copies
        results = await service.caption(client, uploads, **options)
        if all(isinstance(result, PhotoError) for result in results):
            raise CapnetError("; ".join(map(str, results)))
        lines = JsonLines(with_keywords="keywords" in service.options | options)
        named = zip(uploads, results, strict=True)
        return Json([_record(upload.name, result, lines, doubt) for upload, result in named])

    @router.get("/search", response_model=list[Hit])
    def search(query: str, top: Annotated[int, Query(ge=1, le=1000)] = 10) -> Json:
        """The photos of the served folder that fit a query, best first."""
        if collection is None:
            raise HTTPException(404, "search needs a folder: start `capnet serve FOLDER`")
        hits = collection.search(query, top)
        return Json([{"image": entry.name, "score": round(score, 2)} for entry, score in hits])

    @router.get("/health")
    async def health() -> Health:
        """It answers however busy the server is. `queued` counts the photos that are waiting."""
        return Health(status="ok", version=capnet.__version__, queued=len(service.batcher))

    return router


async def _form_options(client: Request) -> BaseModel:
    form = await client.form()
    names = set(form) - {"photos"}
    fields = {name: form.getlist(name) if name in _LISTS else form[name] for name in names}
    return Options.model_validate(fields)


def _given(options: BaseModel) -> dict[str, Any]:
    return options.model_dump(exclude_none=True)


def _record(name: str, result: Result, lines: JsonLines, doubt: DoubtPolicy) -> Any:
    if isinstance(result, PhotoError):
        return {"image": name, "error": result.cause}
    return json.loads(lines.record(replace(result, image=name), doubt))

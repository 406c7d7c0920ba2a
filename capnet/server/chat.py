"""What the chat APIs share: photos in base 64, and an answer that is captions or labels."""

import base64
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from capnet.captions import Caption
from capnet.errors import CapnetError, PhotoError, raising
from capnet.outputs.lines import as_json
from capnet.photos.load import PhotoBytes
from capnet.server.service import Service

MODEL = "capnet"


async def answer(
    service: Service, client: Request, images: Sequence[str], schema: dict[str, Any] | None
) -> str:
    """A line for each image. With a JSON `schema`, even an empty one, their labels."""
    if not images:
        raise CapnetError("capnet only describes photos, and this request has none")
    properties = (schema or {}).get("properties")
    if isinstance(properties, dict) and "labels" not in properties:
        raise CapnetError('the only JSON that capnet writes is {"labels": [...]}; ask for text')
    photos = await run_in_threadpool(list, map(_decoded, images, range(1, len(images) + 1)))
    options = {} if schema is None else {"keywords": service.keywords}
    captions = list(raising(await service.caption(client, photos, **options)))
    if schema is None:
        return "\n".join(map(service.doubt.shown_text, captions))
    return as_json({"labels": _labels(captions)})


def latest_images(messages: Sequence[tuple[str | None, Sequence[str]]]) -> list[str]:
    """Those that were sent since the last reply, or else in the last turn that had any.

    Each message is its role and its images.
    """
    for _, turn in groupby(reversed(messages), lambda message: message[0] == "assistant"):
        if images := [image for _, images in reversed(list(turn)) for image in images]:
            return images
    return []


def pieces(text: str) -> list[str]:
    """The steps of a stream. The search is over before the first, so they leave at once."""
    return re.findall(r"\s*\S+|\s+", text)


def _decoded(image: str, number: int) -> PhotoBytes:
    name = f"image {number}"
    if image.startswith("data:"):
        image = image.partition(",")[2]
    elif re.match(r"[a-zA-Z][\w+.-]{0,20}:", image):
        raise PhotoError(name, "capnet fetches nothing; send the photo itself, in base 64")
    try:
        return PhotoBytes(base64.b64decode("".join(image.split()), validate=True), name)
    except ValueError:
        raise PhotoError(name, "not valid base 64") from None


def _labels(captions: list[Caption]) -> list[dict[str, Any]]:
    """As PhotoPrism reads them. It sets a label's priority by its topicality."""
    best: dict[str, float] = {}
    for caption in captions:
        for name, confidence in zip(caption.keywords, caption.keyword_confidences, strict=True):
            # PhotoPrism takes 0 for "not given", and puts 0.5 in its place.
            best[name] = max(best.get(name, 0.01), round(confidence, 2))
    return [{"name": name, "confidence": c, "topicality": c} for name, c in best.items()]

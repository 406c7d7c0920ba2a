"""The captioner that every route shares, with the server's options and its queue."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

import fastapi
from fastapi.concurrency import run_in_threadpool
from PIL import Image

from capnet.captioner import Captioner
from capnet.captions import DoubtPolicy
from capnet.photos.load import PhotoBytes
from capnet.request import Request
from capnet.server.batcher import Batcher, Result
from capnet.server.replies import busy

MOST_QUEUED = 256  # photos
KEYWORDS = 5  # for labels and the review page, unless the server's options say otherwise


class Service:
    def __init__(
        self, captioner: Captioner, options: Mapping[str, Any], doubt: DoubtPolicy
    ) -> None:
        """`options` and `doubt` hold wherever a request does not give its own."""
        self.options = {name: value for name, value in options.items() if value is not None}
        self.keywords: int = self.options.get("keywords", KEYWORDS)
        self.doubt = doubt
        self.captioner = captioner  # whatever takes its place must share its encoder
        request = self.request()  # bad options are refused before any thread starts
        self.batcher = Batcher(captioner.extractor)
        # Loads the encoder now, so that a failed download stops the server from starting.
        self.batcher.submit([Image.new("RGB", (64, 64))], request)[0].result()

    def request(self, **options: Any) -> Request:
        """The same object for the same options, so that their photos are decoded together."""
        return self.captioner.request(**self.options | options)

    async def caption(
        self, client: fastapi.Request, photos: Sequence[PhotoBytes], **options: Any
    ) -> list[Result]:
        """If `client` hangs up, those of its photos that are still waiting are dropped."""
        if len(photos) > MOST_QUEUED:
            raise fastapi.HTTPException(413, f"the limit is {MOST_QUEUED} photos in one request")
        request = await run_in_threadpool(self.request, **options)
        if len(self.batcher) + len(photos) > MOST_QUEUED:
            raise busy("the queue of photos is full")
        futures = [asyncio.wrap_future(f) for f in self.batcher.submit(photos, request)]
        results = asyncio.gather(*futures)
        hang_up = asyncio.ensure_future(client.receive())  # all else has been received
        hang_up.add_done_callback(lambda _: results.cancel())
        try:
            return await results
        except asyncio.CancelledError:
            if hang_up.done():
                raise fastapi.HTTPException(400, "the client hung up") from None
            raise
        finally:
            hang_up.cancel()

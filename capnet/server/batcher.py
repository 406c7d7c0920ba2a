"""Photos that arrive together are decoded together, whoever sent them.

    waiting ─ encoding threads ─ ready ─ decoding threads ─ futures

A search costs about as much as encoding a photo, however few photos it is for. So encoded photos
wait for the others, until just enough are left to keep the encoder busy during the search.
"""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from capnet.captions import Caption
from capnet.errors import PhotoError
from capnet.features.photos import CHUNK, Encoded, Extractor
from capnet.photos.load import Photo
from capnet.request import Request
from capnet.runtime.workers import on_one_core, workers

_TURNAROUND_SECONDS = 0.1  # how long a client may take to send its next photo

Result = Caption | PhotoError


@dataclass(frozen=True)
class _Job:
    photo: Photo | PhotoError
    request: Request
    future: Future[Result] = field(default_factory=Future)


class Batcher:
    def __init__(self, extractor: Extractor) -> None:
        self._extractor, self._device = extractor, extractor.encoder.device
        cores = workers().threads
        self._encoders = cores + 1 if self._device.type == "cpu" else 2
        self._waiting: deque[_Job] = deque()
        self._ready: deque[tuple[_Job, Encoded]] = deque()
        self._submitted = self._encoding = self._decoding = 0  # photos
        self._is_closed = False
        self._changed = threading.Condition()
        loops = [self._keep_encoding] * self._encoders + [self._keep_decoding] * max(1, cores // 4)
        self._threads = [threading.Thread(target=loop, daemon=True) for loop in loops]
        for thread in self._threads:
            thread.start()

    def __len__(self) -> int:
        """The photos that have no result yet."""
        with self._changed:
            waiting = sum(not job.future.cancelled() for job in self._waiting)
            return waiting + self._encoding + len(self._ready) + self._decoding

    def submit(
        self, photos: Sequence[Photo | PhotoError], request: Request
    ) -> list[Future[Result]]:
        """Photos share a search if they have the same `request`. A future may be cancelled."""
        jobs = [_Job(photo, request) for photo in photos]
        with self._changed:
            self._waiting += jobs
            self._submitted += len(jobs)
            self._changed.notify_all()
        return [job.future for job in jobs]

    def close(self) -> None:
        """Finish the photos that are in hand."""
        with self._changed:
            self._changed.wait_for(lambda: not len(self))
            self._is_closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _keep_encoding(self) -> None:
        # A GPU wants a full batch. On a CPU, a photo should not wait for others in its thread.
        shares = 2 * self._encoders if self._device.type == "cpu" else 1
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closed)
                if self._is_closed:
                    return
                count = min(CHUNK, max(1, len(self._waiting) // shares))
                taken = [self._waiting.popleft() for _ in range(count)]
                jobs = [job for job in taken if job.future.set_running_or_notify_cancel()]
                self._encoding += len(jobs)
            encoded = self._encode(jobs)
            with self._changed:
                self._encoding -= len(jobs)
                self._ready += encoded
                self._changed.notify_all()

    def _encode(self, jobs: list[_Job]) -> list[tuple[_Job, Encoded]]:
        try:
            results = list(self._extractor.each(job.photo for job in jobs))
        except Exception as error:
            _fail(jobs, error)
            return []
        encoded = []
        for job, result in zip(jobs, results, strict=True):
            if isinstance(result, PhotoError):
                job.future.set_result(result)
            else:
                encoded.append((job, result))
        return encoded

    def _is_time_to_decode(self) -> bool:
        ready, to_come = len(self._ready), len(self._waiting) + self._encoding
        return ready >= CHUNK or (ready > 0 and to_come <= min(ready, self._encoders))

    def _keep_decoding(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_time_to_decode() or self._is_closed)
                if self._is_closed:
                    return
                batch = [self._ready.popleft() for _ in range(min(CHUNK, len(self._ready)))]
                self._decoding += len(batch)
                expected = self._submitted + len(batch)
            for request in dict.fromkeys(job.request for job, _ in batch):
                group = [(job, encoded) for job, encoded in batch if job.request is request]
                # On one core: torch's own threads would spin against those that encode.
                on_one_core(self._device, self._decode, request, group).result()
            with self._changed:
                self._decoding -= len(batch)
                self._changed.notify_all()
            self._wait_for_more(expected)

    def _wait_for_more(self, expected: int) -> None:
        """Those who were just answered are likely to send more, which the next search can take."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._submitted >= expected or len(self._ready) >= CHUNK,
                _TURNAROUND_SECONDS,
            )

    def _decode(self, request: Request, group: list[tuple[_Job, Encoded]]) -> None:
        jobs, encoded = zip(*group, strict=True)
        try:
            captions = request.captions(self._extractor.stack(encoded))
        except Exception as error:
            _fail(jobs, error)
            return
        for job, caption in zip(jobs, captions, strict=True):
            job.future.set_result(caption)


def _fail(jobs: Sequence[_Job], error: Exception) -> None:
    for job in jobs:
        job.future.set_exception(error)

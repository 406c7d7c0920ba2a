"""Photos that arrive together are encoded and decoded together, whoever sent them.

Two threads each take up to half of the photos that are in hand. While one batch is decoded and its
clients send their next photos, the other keeps the encoder busy. No photo waits for company.
"""

import math
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from capnet.captioner import caption_features
from capnet.captions import Caption
from capnet.decoding.request import Request
from capnet.errors import PhotoError
from capnet.features.photos import CHUNK, Encoded, Extractor
from capnet.photos.load import Photo
from capnet.runtime.workers import workers

_THREADS = 2

Result = Caption | PhotoError


@dataclass(frozen=True)
class _Job:
    photo: Photo
    request: Request
    future: Future[Result] = field(default_factory=Future)


class Batcher:
    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor
        self._waiting: deque[_Job] = deque()
        self._running, self._is_closed = 0, False
        self._changed = threading.Condition()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(_THREADS)]
        for thread in self._threads:
            thread.start()

    def __len__(self) -> int:
        """The photos that have no result yet."""
        with self._changed:
            return sum(not job.future.cancelled() for job in self._waiting) + self._running

    def submit(self, photos: Sequence[Photo], request: Request) -> list[Future[Result]]:
        """Photos share a search if they have the same `request`. A future may be cancelled."""
        jobs = [_Job(photo, request) for photo in photos]
        with self._changed:
            self._waiting += jobs
            self._changed.notify_all()
        return [job.future for job in jobs]

    def close(self) -> None:
        """Finish the photos that are in hand."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while jobs := self._take():
            self._run([job for job in jobs if job.future.set_running_or_notify_cancel()])
            with self._changed:
                self._running -= len(jobs)
            del jobs  # or their uploads would stay in memory until the next batch

    def _take(self) -> list[_Job]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            share = math.ceil((len(self._waiting) + self._running) / _THREADS)
            jobs = [self._waiting.popleft() for _ in range(min(share, len(self._waiting), CHUNK))]
            self._running += len(jobs)
            return jobs

    def _run(self, jobs: list[_Job]) -> None:
        try:
            results = list(self._extractor.each(job.photo for job in jobs))
        except Exception as error:
            _fail(jobs, error)
            return
        groups: dict[Request, list[tuple[_Job, Encoded]]] = {}
        for job, result in zip(jobs, results, strict=True):
            if isinstance(result, PhotoError):
                job.future.set_result(result)
            else:
                groups.setdefault(job.request, []).append((job, result))
        for request, group in groups.items():
            # On one core: torch's own threads would spin against those that encode.
            workers().decoding.submit(self._decode, request, group).result()

    def _decode(self, request: Request, group: list[tuple[_Job, Encoded]]) -> None:
        jobs, encoded = zip(*group, strict=True)
        try:
            captions = caption_features(request, self._extractor.stack(encoded))
        except Exception as error:
            _fail(jobs, error)
            return
        for job, caption in zip(jobs, captions, strict=True):
            job.future.set_result(caption)


def _fail(jobs: Sequence[_Job], error: Exception) -> None:
    for job in jobs:
        job.future.set_exception(error)

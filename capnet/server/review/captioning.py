"""Captioning the folder in the background, starting with the photos that are on screen."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from pathlib import Path

from capnet.errors import CapnetError, PhotoError
from capnet.features.photos import CHUNK
from capnet.photos.find import LEADS_OUT, is_inside
from capnet.request import Request
from capnet.runtime.workers import workers
from capnet.server.batcher import Result
from capnet.server.review.entries import Choice, Entry
from capnet.server.service import Service

_CHOICES = 5


class Captioning:
    def __init__(self, folder: Path, service: Service, on_done: Callable[[Entry], None]) -> None:
        self._folder, self._service, self._on_done = folder, service, on_done
        # Enough to keep the cores busy, and so few that a client of the API hardly waits.
        self._most_sent = min(2 * CHUNK, 8 * workers().threads)
        self._changed = threading.Condition()
        self._on_screen: deque[Entry] = deque()
        self._remaining: deque[Entry] = deque()
        self._sent: dict[Entry, tuple[int, Future[Result]]] = {}  # with the round, oldest first
        self.round = 1  # it goes up when the taught names change
        self._is_stopped = False

    def is_pending(self, entry: Entry) -> bool:
        return entry.state is not None and entry.captioned_in < self.round

    @property
    def is_idle(self) -> bool:
        return not (self._remaining or self._sent)

    def take(self, entries: Iterable[Entry]) -> None:
        with self._changed:
            self._remaining = deque(filter(self.is_pending, entries))
            self._changed.notify()

    def again(self, entries: Iterable[Entry]) -> None:
        """Caption every photo anew. Each keeps its captions until then."""
        with self._changed:
            self.round += 1
            self.take(entries)

    def hurry(self, entries: Iterable[Entry]) -> None:
        with self._changed:
            self._on_screen = deque(filter(self.is_pending, entries))
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify()

    def run(self) -> None:
        """Until `stop`."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_stopped or not self.is_idle)
                if self._is_stopped:
                    break
                self._send()
            if self._sent:
                self._receive(next(iter(self._sent)))
        for _, future in self._sent.values():
            future.cancel()

    def _send(self) -> None:
        request = self._request()
        while len(self._sent) < self._most_sent and (self._on_screen or self._remaining):
            entry = (self._on_screen or self._remaining).popleft()
            if entry in self._sent or not self.is_pending(entry):
                continue
            is_allowed = is_inside(entry.path, self._folder)  # it may have become a link
            photo = entry.path if is_allowed else PhotoError(entry.name, LEADS_OUT)
            (future,) = self._service.batcher.submit([photo], request)
            self._sent[entry] = self.round, future

    def _receive(self, entry: Entry) -> None:
        sent_in, future = self._sent[entry]
        try:
            result = future.result()
        except CapnetError as error:
            result = PhotoError(entry.name, str(error))
        if isinstance(result, PhotoError):
            entry.unreadable, entry.choices, entry.keywords = result.cause, (), {}
        else:
            ranked = (result, *result.alternatives)
            entry.choices = tuple(Choice(caption.text, caption.confidence) for caption in ranked)
            entry.keywords = dict(zip(result.keywords, result.keyword_confidences, strict=True))
            entry.unreadable = ""
        with self._changed:
            entry.captioned_in = sent_in
            del self._sent[entry]
            if self.is_pending(entry):  # a name was taught meanwhile
                self._remaining.appendleft(entry)
        self._on_done(entry)

    def _request(self) -> Request:
        """No wider a beam than usual, so that the first choice is the command line's caption."""
        service = self._service
        model = service.captioner.model
        beam = service.options.get("beam") or model.decoding.beam
        keywords = service.keywords if model.vocabulary.names else None
        return service.request(n_best=min(_CHOICES, beam), keywords=keywords)

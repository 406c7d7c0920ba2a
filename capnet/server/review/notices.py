"""The warnings of the page's own jobs, kept for the page to show."""

import logging
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

_MOST_KEPT = 20


class Notices:
    def __init__(self) -> None:
        self._messages: deque[str] = deque(maxlen=_MOST_KEPT)

    def latest(self) -> list[str]:
        return list(dict.fromkeys(self._messages.copy()))

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """From this thread alone: others serve clients of the API."""
        messages, thread = self._messages, threading.get_ident()

        class Handler(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                if record.thread == thread:
                    messages.append(record.getMessage())

        log, handler = logging.getLogger("capnet"), Handler(logging.WARNING)
        log.addHandler(handler)
        try:
            yield
        finally:
            log.removeHandler(handler)

"""The warnings of the page's own jobs, kept for the page to show."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_MOST_NOTICES = 20


class Notices:
    def __init__(self) -> None:
        self._by_job: dict[str, list[str]] = {}

    def latest(self) -> list[str]:
        messages = (message for job in list(self._by_job.values()) for message in job)
        return list(dict.fromkeys(messages))[-_MOST_NOTICES:]

    @contextmanager
    def collecting(self, job: str) -> Iterator[None]:
        """They replace those of the job's last run, so a notice goes when its cause does.

        Only this thread's are taken: others serve clients of the API.
        """
        messages, thread = [], threading.get_ident()

        class Handler(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                if record.thread == thread:
                    messages.append(record.getMessage())

        logger, handler = logging.getLogger("capnet"), Handler(logging.WARNING)
        logger.addHandler(handler)
        try:
            yield
        finally:
            logger.removeHandler(handler)
        self._by_job[job] = messages

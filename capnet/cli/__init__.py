"""The `capnet` command.

Exit status: 0 all done; 1 some inputs were skipped and named; 2 nothing could be done.
"""

from __future__ import annotations

import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from capnet.cli.parser import build_parser
from capnet.errors import CapnetError, reason
from capnet.processes import Shard
from capnet.progress import around_bars

log = logging.getLogger("capnet")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with _messages_to_stderr():
        try:
            status: int = arguments.run(arguments)
            sys.stdout.flush()
        except CapnetError as error:
            log.error("%s", error)
            return 2
        except BrokenPipeError:  # `| head`: and the flush at exit must not complain either
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        except OSError as error:
            log.error("%s%s", f"{error.filename}: " if error.filename else "", reason(error))
            return 2
        except KeyboardInterrupt:
            hint = "; run the same command with --resume to go on" * ("resume" in arguments)
            log.error("interrupted%s", hint)
            return 130
    return status


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        with around_bars():
            print(level + record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def _messages_to_stderr() -> Iterator[None]:
    handler, level = _Stderr(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO if Shard.of_job().index == 0 else logging.WARNING)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)

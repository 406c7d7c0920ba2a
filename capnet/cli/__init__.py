"""The `capnet` command.

Each command calls a job, prints, and returns the exit status. Jobs are imported where they are
called, so that `--help` and `score` do not wait for torch.

Exit status: 0 all done; 1 some inputs were skipped and named; 2 nothing could be done.
"""

import gc
import io
import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

from capnet.cli.messages import messages_to_stderr
from capnet.cli.parser import build_parser
from capnet.errors import CapnetError, reason

log = logging.getLogger("capnet")


def run(argv: Sequence[str] | None = None) -> NoReturn:
    """`main` in a process of its own, which alone may have its process-wide settings changed."""
    # Training's threads would spin a hundred times as long for one that a busy machine holds up.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    # Each full collection goes through all of torch's objects: a tenth of a second.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    status = main(argv)
    gc.freeze()  # nor does leaving need one
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    flags = re.findall(r"--[\w-]+", arguments.usage())
    with messages_to_stderr(flags, sys.argv[1:] if argv is None else argv):
        try:
            with _signals_as_interrupts():
                status: int = arguments.run(arguments)
            sys.stdout.flush()
        except CapnetError as error:
            log.error("%s", error)
            return 2
        except BrokenPipeError:  # `| head`
            _drop_output()
            return 0
        except OSError as error:
            _drop_output()
            log.error("%s%s", f"{error.filename}: " if error.filename else "", reason(error))
            return 2
        except KeyboardInterrupt as interrupt:
            if "resume" in arguments or getattr(arguments, "skip_existing", False):
                flag = "--resume" if "resume" in arguments else "--skip-existing"
                log.error("interrupted; run the same command with %s to go on", flag)
            else:
                log.error("interrupted")
            return 128 + getattr(interrupt, "signal_number", signal.SIGINT)
    return status


class _Terminated(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


@contextmanager
def _signals_as_interrupts() -> Iterator[None]:
    """`kill` and a closed terminal end a command as Ctrl-C does: without half-written files."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait for the cleaning up
        raise _Terminated(number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Only the main thread may set handlers. One that is set already, as by `nohup`, stays.
    is_main = threading.current_thread() is threading.main_thread()
    handled = [n for n in numbers if is_main and signal.getsignal(n) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _drop_output() -> None:
    """What standard output could not take must not make the flush at exit complain again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

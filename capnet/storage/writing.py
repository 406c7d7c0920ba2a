"""The one way to replace a file, and the lock that gives a file to one process at a time."""

import logging
import os
import re
import shutil
import stat
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from capnet.errors import CapnetError, reason
from capnet.storage.files import content_hash

if sys.platform != "win32":
    import fcntl

log = logging.getLogger(__name__)

_PARTIAL = re.compile(r"\.(capnet-)?[0-9a-f]{16,32}\.partial")
_WHOLE = ".capnet-whole"
_POLL_SECONDS = 0.005
_REPLACE_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0)  # seconds
_MACOS_ACL_AND_XATTR = 5  # COPYFILE_ACL | COPYFILE_XATTR

_tidied_folders: set[Path] = set()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal into an error that names `path`."""
    try:
        yield
    except OSError as error:
        raise CapnetError(f"{path}: cannot write: {reason(error)}") from error


def check_writable(path: Path, overwrite: bool, advice: str = "`overwrite=True`") -> None:
    """Find out before a long job, not after it, that its result could not be kept."""
    if os.path.lexists(path) and not overwrite:
        raise CapnetError(f"{path}: the file exists. Add {advice}")
    _check_replaceable(path)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_partial_files(path.parent)
        # Not `tempfile`: on Windows it takes a refusal for a name in use, and tries 2**31 others.
        probe = _partial_beside(path)
        probe.touch(exist_ok=False)
        probe.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes, like: Path | None = None) -> None:
    with atomic_write(path, like) as file:
        file.write(content)


@contextmanager
def atomic_write(
    path: Path, like: Path | None = None, keep_time: bool = False
) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is whole and on disk.

    The file keeps its owner, group, mode, extended attributes and links. A new file that is a copy
    gets those of its source, `like`.
    """
    _check_replaceable(path)
    real = Path(os.path.realpath(path))  # write through a link rather than over it
    exists, partial = os.path.exists(real), _partial_beside(real)
    source = real if exists else like
    with writing(path), ExitStack() as cleanup:
        real.parent.mkdir(parents=True, exist_ok=True)
        if real.parent not in _tidied_folders:
            remove_partial_files(real.parent)
        cleanup.callback(partial.unlink, missing_ok=True)
        with _create(partial, 0o600 if source else 0o666) as file:
            if sys.platform != "win32":  # the lock lasts until the file has been renamed
                cleanup.callback(os.close, os.dup(file.fileno()))
            yield file
            file.flush()
            os.fsync(file.fileno())
        before = source.stat() if source else None
        has_same_owner = not source or _copy_attributes(source, partial, keep_time)
        if before and exists and (before.st_nlink > 1 or not has_same_owner):
            _copy_over(partial, real)
            if keep_time:
                with suppress(PermissionError):  # only its owner may set a file's time
                    os.utime(real, ns=(before.st_atime_ns, before.st_mtime_ns))
        else:
            _replace(partial, real)


def delete(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise CapnetError(f"{path}: cannot delete: {reason(error)}") from error


def remove_partial_files(folder: Path) -> None:
    """Delete the partial files of killed processes. A running process keeps its own locked."""
    _tidied_folders.add(folder)
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.endswith(_WHOLE):
                target = folder / name.removesuffix(_WHOLE)[1:]
                log.warning("%s may be half written. If so, copy %s over it", target.name, name)
            elif _PARTIAL.fullmatch(name):
                with suppress(OSError):
                    _remove_if_abandoned(folder / name)


@contextmanager
def locked(path: Path, wait_seconds: float) -> Iterator[None]:
    """The system frees the lock when its process dies, so a kill blocks no later run."""
    import filelock

    real = Path(os.path.realpath(path))  # every process finds one lock, through whichever link
    name = f".capnet-{content_hash(real.name.casefold())[:16]}.lock"
    lock = filelock.FileLock(real.with_name(name))
    with writing(path):
        try:
            lock.acquire(wait_seconds, _POLL_SECONDS)
        except filelock.Timeout as error:
            raise CapnetError(
                f"{path}: another capnet is writing this file. Only text, jsonl and csv take "
                "several writers, each with `skip_existing=True`"
            ) from error
    try:
        yield
    finally:
        with suppress(OSError):  # a process that waits on the deleted file notices, and tries again
            os.unlink(lock.lock_file)
        lock.release()


def _check_replaceable(path: Path) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise CapnetError(f"{path}: cannot write: not an ordinary file")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise CapnetError(f"{path}: cannot write: the file is read-only")


def _partial_beside(path: Path) -> Path:
    return path.parent / f".capnet-{uuid.uuid4().hex}.partial"


def _create(partial: Path, mode: int) -> IO[bytes]:
    """Open and locked, so that it is not removed as abandoned. On Windows, open is enough."""
    while True:
        file = open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        if sys.platform != "win32":
            with suppress(OSError):  # some network disks have no locks
                fcntl.flock(file, fcntl.LOCK_EX)
        if partial.exists():
            return file
        file.close()  # another process removed it just before the lock


def _remove_if_abandoned(partial: Path) -> None:
    if not stat.S_ISREG(partial.lstat().st_mode):
        return
    if sys.platform != "win32":
        with open(partial, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            partial.unlink()
    else:
        partial.unlink()


def _copy_attributes(source: Path, copy: Path, keep_time: bool) -> bool:
    """Whether `copy` got the owner and group too. Only root may give a file away."""
    wanted = source.stat()
    if sys.platform != "win32":
        for owner in (-1, wanted.st_uid):
            with suppress(OSError):
                os.chown(copy, owner, wanted.st_gid)
    with suppress(OSError):  # some disks keep no mode or attributes
        if sys.platform == "darwin":  # where `copystat` leaves out Finder's tags
            import posix

            with open(source, "rb") as old, open(copy, "r+b") as new:
                posix._fcopyfile(old.fileno(), new.fileno(), _MACOS_ACL_AND_XATTR)
        shutil.copystat(source, copy)
        if not keep_time:
            os.utime(copy)
    got = copy.stat()
    if got.st_gid != wanted.st_gid:  # another group must not get the rights of this one
        copy.chmod(stat.S_IMODE(got.st_mode) & ~stat.S_IRWXG)
    return (got.st_uid, got.st_gid) == (wanted.st_uid, wanted.st_gid)


def _copy_over(partial: Path, path: Path) -> None:
    """For a file whose hard links or owner would be lost by renaming.

    This is not atomic, so until it is done the whole content stays beside the file.
    """
    whole = path.with_name(f".{path.name[-200:]}{_WHOLE}")
    with open(path, "r+b") as file:
        size, new_size = file.seek(0, os.SEEK_END), partial.stat().st_size
        try:  # a full disk shows itself here, before any old byte is changed
            while (end := os.fstat(file.fileno()).st_size) < new_size:
                os.write(file.fileno(), bytes(min(new_size - end, 1 << 20)))
            os.replace(partial, whole)
        except BaseException:
            file.truncate(size)
            raise
        file.seek(0)
        with open(whole, "rb") as content:
            shutil.copyfileobj(content, file)
        file.truncate()
        os.fsync(file.fileno())
    whole.unlink()


def _replace(partial: Path, path: Path) -> None:
    """Windows refuses while another process has either file open, as a virus scanner often has."""
    for pause in _REPLACE_PAUSES:
        try:
            return os.replace(partial, path)
        except PermissionError as error:
            if getattr(error, "winerror", None) is None:
                raise
            time.sleep(pause)
    return os.replace(partial, path)

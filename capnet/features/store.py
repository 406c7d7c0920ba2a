"""One folder of the feature cache: `cache.json`, shards of raw rows, and an SQLite index.

The index leads from a digest to a slot in the shards. Rows are flushed to disk inside the
transaction that lists them, so a kill leaves nothing half written, and SQLite's lock gives two
processes different slots. A checksum for each row turns damage into a miss. It is XORed with the
photo's `pixel_revision`, so a row from a photo that is now decoded differently is a miss as well.
"""

import math
import os
import sqlite3
import threading
import time
import uuid
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capnet.encoders.spec import Features
from capnet.errors import CapnetError, reason
from capnet.storage.files import read_bytes, stamp, unstamp
from capnet.storage.writing import write_bytes

FORMAT_VERSION = 1
SHARD_ROWS = 4096

_KIND = "feature-cache"
_MOVED_AT_ONCE = 512  # rows; other processes wait for no more than this
_TIMEOUT = 120  # seconds to wait for another process
_REVISIONS = range(8)
# A row with no entry in `uses` counts as the oldest. A job's `holds` last as long as its lock file
# is locked. Held rows are not dropped, and those that it reads by slot are not moved either.
_TABLES = (
    "photos (slot INTEGER PRIMARY KEY, digest TEXT UNIQUE, checksum INTEGER)",
    "uses (slot INTEGER PRIMARY KEY, time INTEGER)",
    "holds (digest TEXT, job TEXT, by_slot INTEGER, PRIMARY KEY (digest, job)) WITHOUT ROWID",
)

Vectors = Mapping[str, Features]  # by digest


class CacheError(CapnetError):
    """The cache cannot be read or written."""


class RowStore:
    """Any number of threads and processes may use one folder."""

    def __init__(
        self, folder: Path, encoder: Mapping[str, Any], shape: Sequence[int], dtype: np.dtype[Any]
    ) -> None:
        self.folder, self._encoder, self._shape, self._dtype = folder, encoder, shape, dtype
        self.row_bytes = math.prod(shape) * dtype.itemsize
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._opened = (0, 0)  # by which process, and which file
        self._job = ""  # the name of this connection's holds
        self._job_lock: Any = None

    @classmethod
    def existing(cls, folder: Path) -> "RowStore":
        path = folder / "cache.json"
        header = unstamp(_KIND, FORMAT_VERSION, read_bytes(path), path)
        try:
            return cls(folder, header["encoder"], header["shape"], np.dtype(header["dtype"]))
        except (KeyError, TypeError) as error:
            raise CacheError(f"{path}: damaged") from error

    def get(self, digests: Sequence[str], revision: int | None) -> dict[str, Features]:
        """The vectors of those digests that are stored and intact. None accepts any revision."""
        accepted = _REVISIONS if revision is None else [revision]
        query = "SELECT digest, slot, checksum FROM photos WHERE digest = ?"
        with self._index() as index:
            rows = [row for digest in digests for row in index.execute(query, (digest,))]
            vectors = self.read(np.array([slot for _, slot, _ in rows], np.int64))
        return {
            digest: vector
            for (digest, _, checksum), vector in zip(rows, vectors, strict=True)
            if zlib.crc32(vector.data) ^ checksum in accepted
        }

    def put(self, fresh: Vectors, hits: Vectors, revisions: Mapping[str, int], hold: bool) -> None:
        """Mark all as used now. A hit is written only if it has been dropped since it was read."""
        with self._transaction() as index:
            contents, now = {}, time.time_ns()
            for digest, vector in {**hits, **fresh}.items():
                slot = _slot(index, digest)
                if slot is None or digest in fresh:
                    content = vector.astype(self._dtype).tobytes()
                    slot = _end(index) if slot is None else slot
                    row = slot, digest, zlib.crc32(content) ^ revisions.get(digest, 0)
                    index.execute("INSERT OR REPLACE INTO photos VALUES (?, ?, ?)", row)
                    contents[slot] = content
                index.execute("INSERT OR REPLACE INTO uses VALUES (?, ?)", (slot, now))
            if hold:
                self._hold(index, [*hits, *fresh], by_slot=False)
            self._write(contents)

    def fixed_slots(self, digests: Sequence[str]) -> NDArray[np.int64]:
        """Where these rows lie, and will lie for as long as this object lives."""
        with self._transaction() as index:
            slots = [_slot(index, digest) for digest in digests]
            if None in slots:
                raise CacheError(f"{self.folder}: the feature cache was cleared while in use")
            self._hold(index, digests, by_slot=True)
        return np.array(slots, np.int64)

    def read(self, slots: NDArray[np.int64]) -> Features:
        """Rows [slots, *shape]. A row that is no longer on disk reads as NaN."""
        vectors = np.empty((len(slots), *self._shape), self._dtype)
        shards, rows = np.divmod(slots, SHARD_ROWS)
        for shard in set(shards.tolist()):
            try:
                # Not mapped: that would crash the process if another one shortened the file.
                with open(self._shard(shard), "rb", buffering=0) as file:
                    for i in np.flatnonzero(shards == shard):
                        file.seek(int(rows[i]) * self.row_bytes)
                        if file.readinto(vectors[i].data) != self.row_bytes:
                            vectors[i] = np.nan
            except FileNotFoundError:
                vectors[shards == shard] = np.nan
        return vectors

    def is_held(self) -> bool:
        """Whether a running job holds rows here."""
        with self._transaction() as index:
            return bool(self._running_jobs(index))

    def usage(self) -> tuple[float, list[tuple[int, str, bool]]]:
        """The bytes that a row takes with its share of the index, and a list of the rows.

        For each row: when it was last used, its digest, and whether a running job holds it.
        """
        with self._transaction() as index:
            self._running_jobs(index)
            rows = index.execute(
                "SELECT coalesce(time, 0), digest, digest IN (SELECT digest FROM holds)"
                " FROM photos LEFT JOIN uses USING (slot) ORDER BY slot"
            ).fetchall()
            index_bytes = (self.folder / "index.sqlite").stat().st_size
        return self.row_bytes + index_bytes / max(1, len(rows)), rows

    def drop(self, digests: Collection[str]) -> None:
        """Drop those that no job holds, and give the disk its space back."""
        with self._transaction() as index:
            index.executemany(
                "DELETE FROM photos WHERE digest = ? AND digest NOT IN (SELECT digest FROM holds)",
                [(digest,) for digest in digests],
            )
            index.execute("DELETE FROM uses WHERE slot NOT IN (SELECT slot FROM photos)")
        self._shorten_shards()  # first, so that a full disk has room for the rest
        while self._fill_gaps():
            self._shorten_shards()
        if digests:
            with self._index() as index:
                index.execute("VACUUM")

    def _fill_gaps(self) -> bool:
        """Move some of the last rows to the first free slots. False if none could move."""
        with self._transaction() as index:
            rows = index.execute(
                "SELECT slot, digest IN (SELECT digest FROM holds WHERE by_slot)"
                " FROM photos ORDER BY slot DESC"
            ).fetchall()
            gaps = np.setdiff1d(np.arange(_end(index)), [slot for slot, _ in rows]).tolist()
            movable = [slot for slot, is_fixed in rows if not is_fixed][:_MOVED_AT_ONCE]
            moves = [(gap, slot) for gap, slot in zip(gaps, movable, strict=False) if gap < slot]
            vectors = self.read(np.array([slot for _, slot in moves], np.int64))
            self._write({gap: v.tobytes() for (gap, _), v in zip(moves, vectors, strict=True)})
            index.executemany("UPDATE photos SET slot = ? WHERE slot = ?", moves)
            index.executemany("UPDATE OR REPLACE uses SET slot = ? WHERE slot = ?", moves)
        return bool(moves)

    def _shorten_shards(self) -> None:
        """Each ends with its last row, in a transaction so that nobody is adding one."""
        query = "SELECT max(slot) FROM photos WHERE slot >= ? AND slot < ?"
        with self._transaction() as index:
            for path in list(self.folder.glob("[0-9]" * 5 + ".rows")):
                first = int(path.stem) * SHARD_ROWS
                (last,) = index.execute(query, (first, first + SHARD_ROWS)).fetchone()
                if last is None:
                    path.unlink()
                elif path.stat().st_size > (size := (last - first + 1) * self.row_bytes):
                    os.truncate(path, size)

    def _hold(self, index: sqlite3.Connection, digests: Sequence[str], by_slot: bool) -> None:
        if self._job_lock is None:
            self._running_jobs(index)
            self._job_lock = self._try_lock(self._job)  # freed with this object, or its process
        verb = "REPLACE" if by_slot else "IGNORE"
        rows = [(digest, self._job, by_slot) for digest in digests]
        index.executemany(f"INSERT OR {verb} INTO holds VALUES (?, ?, ?)", rows)

    def _running_jobs(self, index: sqlite3.Connection) -> list[str]:
        """The holds of every other job are deleted."""
        running = []
        for (job,) in index.execute("SELECT DISTINCT job FROM holds").fetchall():
            if lock := self._try_lock(job):
                index.execute("DELETE FROM holds WHERE job = ?", (job,))
                lock.release()
                Path(lock.lock_file).unlink(missing_ok=True)
            else:
                running.append(job)
        return running

    def _try_lock(self, job: str) -> Any:
        """The job's lock, or None if somebody has it."""
        import filelock

        lock = filelock.FileLock(self.folder / f"{job}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            return None
        return lock

    def _write(self, contents: Mapping[int, bytes]) -> None:
        for shard in {slot // SHARD_ROWS for slot in contents}:
            self._shard(shard).touch()
            with open(self._shard(shard), "r+b") as file:
                for slot, content in contents.items():
                    if slot // SHARD_ROWS == shard:
                        file.seek(slot % SHARD_ROWS * self.row_bytes)
                        file.write(content)
                file.flush()
                os.fsync(file.fileno())

    def _shard(self, number: int) -> Path:
        return self.folder / f"{number:05d}.rows"

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._index() as index, index:
            index.execute("BEGIN IMMEDIATE")
            yield index

    @contextmanager
    def _index(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                yield self._connect()
        except CapnetError as error:
            raise CacheError(str(error)) from error
        except (OSError, sqlite3.Error) as error:
            raise CacheError(
                f"{self.folder}: cannot use the feature cache: {reason(error)}. Set CAPNET_CACHE "
                "to another folder, or run `capnet cache --clear`"
            ) from error

    def _connect(self) -> sqlite3.Connection:
        """The open connection, or a new one after a fork or if the cache was cleared since."""
        path = self.folder / "index.sqlite"
        current = (os.getpid(), path.stat().st_ino) if path.exists() else None
        if self._connection is None or current != self._opened:
            self._check_format()
            connection = sqlite3.connect(path, timeout=_TIMEOUT, check_same_thread=False)
            for table in _TABLES:
                with suppress(sqlite3.OperationalError):  # a read-only cache is only read
                    connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            self._connection, self._opened = connection, (os.getpid(), path.stat().st_ino)
            self._job, self._job_lock = uuid.uuid4().hex, None
        return self._connection

    def _check_format(self) -> None:
        path = self.folder / "cache.json"
        if not path.exists():
            self._write_header(path)
        unstamp(_KIND, FORMAT_VERSION, read_bytes(path), path)

    def _write_header(self, path: Path) -> None:
        """Only one process may: Windows cannot replace a file that another is reading."""
        import filelock

        header = {
            "encoder": self._encoder,
            "shape": self._shape,
            "dtype": self._dtype.str,
            "shard_rows": SHARD_ROWS,
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        lock_file = self.folder / "header.lock"
        with filelock.FileLock(lock_file, timeout=_TIMEOUT):
            if not path.exists():
                write_bytes(path, stamp(_KIND, FORMAT_VERSION, header))
        with suppress(OSError):  # it guards nothing once the header is there
            lock_file.unlink()


def _slot(index: sqlite3.Connection, digest: str) -> int | None:
    row = index.execute("SELECT slot FROM photos WHERE digest = ?", (digest,)).fetchone()
    return row[0] if row else None


def _end(index: sqlite3.Connection) -> int:
    """The slot after the last row."""
    return index.execute("SELECT coalesce(max(slot) + 1, 0) FROM photos").fetchone()[0]

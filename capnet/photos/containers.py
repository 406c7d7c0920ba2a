"""The parts that picture files are made of. Each function yields a part's type and its content."""

import struct
from collections.abc import Iterator

PNG_START = b"\x89PNG\r\n\x1a\n"

Parts = Iterator[tuple[bytes, memoryview]]


def png_chunks(content: memoryview) -> Parts:
    """What follows the last chunk comes with an empty type."""
    start, kind = len(PNG_START), b""
    while kind != b"IEND" and start + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        yield kind, content[start + 8 : start + 8 + length]
        start += length + 12
    yield b"", content[start:]


def riff_chunks(content: memoryview) -> Parts:
    """Of WebP. What follows the last chunk comes with an empty type."""
    start, end = 12, min(len(content), 8 + int.from_bytes(content[4:8], "little"))
    while start + 8 <= end:
        kind, length = struct.unpack_from("<4sI", content, start)
        yield kind, content[start + 8 : start + 8 + length]
        start += 8 + length + length % 2
    yield b"", content[start:]


def boxes(content: memoryview) -> Parts:
    """Of HEIF, AVIF and JPEG XL."""
    start = 0
    while start + 8 <= len(content):
        (length, kind), header = struct.unpack_from(">I4s", content, start), 8
        if length == 1:
            length, header = int.from_bytes(content[start + 8 : start + 16]), 16
        end = start + max(length, header) if length else len(content)
        yield kind, content[start + header : end]
        start = end

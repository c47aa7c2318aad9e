"""The bytes of a file, plain or compressed, with damage reported rather than passed over."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import zstandard

from debategraph.errors import DebateGraphError

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 64 << 20
MAX_DOCUMENT_BYTES = 1 << 30
_OPENERS = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9](1AY|\x17rE)": bz2.open, rb"\xfd7zXZ": lzma.open}
_ZSTD = rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"  # a frame, or a skippable frame


class DamagedArchiveError(DebateGraphError):
    """Raised after everything before the damage has been yielded."""


def read_chunks(path: Path) -> Iterator[bytes]:
    """The content of ``path``, decompressed as its first bytes say."""
    with path.open("rb") as file:
        magic = file.peek(8)[:8]
        opener = next((o for pattern, o in _OPENERS.items() if re.match(pattern, magic)), None)
        try:
            if re.match(_ZSTD, magic):
                yield from _zstd_chunks(file)
            else:
                stream = opener(file) if opener else file  # type: ignore[operator]
                yield from iter(lambda: stream.read1(BLOCK_BYTES), b"")
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zstandard.ZstdError) as error:
            raise DamagedArchiveError(
                f"{path}: truncated or damaged near byte {file.tell():,} ({error})"
            ) from error


def _zstd_chunks(file: io.BufferedReader) -> Iterator[bytes]:
    # zstandard's stream_reader ends quietly on half a file; only decompressobj tells.
    decompressor = zstandard.ZstdDecompressor(max_window_size=2**31)
    frame, data = decompressor.decompressobj(), b""
    while data := data or file.read(1 << 15):
        if frame.eof:
            frame = decompressor.decompressobj()
        yield frame.decompress(data)
        data = frame.unused_data if frame.eof else b""
    if not frame.eof:
        raise EOFError("the last frame does not end")


def read_line_blocks(path: Path) -> Iterator[bytes]:
    """The content in blocks of whole lines, so that no character is ever split."""
    pending = bytearray()
    start = 0  # where the unfinished line begins
    try:
        for chunk in read_chunks(path):
            if (end := chunk.rfind(b"\n")) >= 0:
                start = len(pending) + end + 1
            pending += chunk
            if len(pending) - start > MAX_LINE_BYTES:
                raise DebateGraphError(
                    f"{path}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
                )
            if start >= BLOCK_BYTES:
                yield bytes(memoryview(pending)[:start])
                pending, start = pending[start:], 0
    except DamagedArchiveError:
        yield bytes(pending[:start])
        raise
    yield bytes(pending)


def read_text(path: Path) -> str:
    """The whole of a file that cannot be read line by line."""
    content = bytearray()
    for chunk in read_chunks(path):
        content += chunk
        if len(content) > MAX_DOCUMENT_BYTES:
            raise DebateGraphError(
                f"{path}: larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB for one "
                "document; write one record a line"
            )
    return decode(content, path)


def decode(content: bytes | bytearray, path: Path, lines_before: int = 0) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = lines_before + content.count(b"\n", 0, error.start) + 1
        raise DebateGraphError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from error


def read_head(path: Path, size: int = 1 << 16) -> bytes:
    """Enough of the content to recognise its format. Damage is left for the reader to report."""
    head = b""
    try:
        for chunk in read_chunks(path):
            head += chunk
            if len(head.lstrip()) >= size or len(head) > MAX_LINE_BYTES:
                break
    except DamagedArchiveError:
        if not head:
            raise
    return head.removeprefix(b"\xef\xbb\xbf").lstrip()[:size]

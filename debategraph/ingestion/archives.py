"""The bytes of a file, plain or compressed, with damage reported rather than passed over."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TypeVar

from debategraph.errors import DebateGraphError

Item = TypeVar("Item")


def prefetched(items: Iterable[Item]) -> Iterator[Item]:
    """The same items and errors, each made in a thread while the one before is in use."""
    stream = iter(items)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, stream, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, stream, None)
            yield item


if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_BYTES = 8 << 20
HEAD_BYTES = 1 << 16
MAX_LINE_BYTES = 64 << 20
MAX_DOCUMENT_BYTES = 1 << 30
MAX_BLANK_BYTES = 1 << 20
_BLANK = re.compile(rb"\s+")
_BLANK_STEP = 1 << 16
_OPENERS = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9](1AY|\x17rE)": bz2.open, rb"\xfd7zXZ": lzma.open}
_ZSTD = rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"  # a frame, or a skippable frame
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}  # as Pushshift's


class DamagedArchiveError(DebateGraphError):
    """Raised after everything before the damage has been yielded."""


def read_chunks(path: Path, size: int) -> Iterator[bytes]:
    """The content of ``path``, decompressed, and as UTF-8 if it is marked as UTF-16.

    It comes in chunks of about ``size`` bytes. Endless blanks count as damage.
    """
    chunks = filter(None, _decompressed(path, size))
    first = next(chunks, b"")
    content: Iterator[bytes] = chain([first], chunks)
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = map(str.encode, codecs.iterdecode(content, "utf-16", "replace"))
    blank_bytes = 0
    for chunk in content:
        for start in range(0, len(chunk), _BLANK_STEP):
            blank = _BLANK.fullmatch(chunk, start, start + _BLANK_STEP)
            blank_bytes = blank_bytes + blank.end() - start if blank else 0
            if blank_bytes > MAX_BLANK_BYTES:
                yield chunk[:start]
                raise DamagedArchiveError(
                    f"{path}: more blank lines or spaces in a row than the limit of "
                    f"{MAX_BLANK_BYTES >> 20} MiB"
                )
        yield chunk


def _decompressed(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        magic = file.peek(8)[:8]
        opener = next((o for pattern, o in _OPENERS.items() if re.match(pattern, magic)), None)
        try:
            if re.match(_ZSTD, magic):
                yield from _zstd_chunks(file, size)
            else:
                stream = opener(file) if opener else file  # type: ignore[operator]
                yield from iter(lambda: stream.read1(size), b"")
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            raise DamagedArchiveError(
                f"{path}: truncated or damaged near byte {file.tell():,} ({error})"
            ) from error


def _zstd_chunks(file: io.BufferedReader, size: int) -> Iterator[bytes]:
    # Few large calls, unlike ZstdFile's many small ones, let this run beside the decoding.
    calls = 0
    try:
        for chunk in _zstd_calls(file, repeat(size)):
            calls += 1
            yield chunk
    except zstd.ZstdError:
        # The call that failed took its output with it, so go over that stretch in small steps.
        file.seek(0)
        sizes = chain(repeat(size, calls), repeat(32))
        rest = bytearray()
        with suppress(zstd.ZstdError):
            for chunk in islice(_zstd_calls(file, sizes), calls, None):
                rest += chunk
        yield bytes(rest)
        raise


def _zstd_calls(file: io.BufferedReader, sizes: Iterator[int]) -> Iterator[bytes]:
    """What each call of the decompressor gives, which is at most the next of ``sizes`` in bytes."""
    frame = None  # the decompressor of the frame that has begun and not ended
    data = b""
    while True:
        if not data and (frame is None or frame.needs_input):
            data = file.read(BLOCK_BYTES)
            if not data:
                break
        frame = frame or zstd.ZstdDecompressor(options=_LONG_WINDOW)
        yield frame.decompress(data, next(sizes))
        data = b""
        if frame.eof:
            data, frame = frame.unused_data, None
    if frame:
        raise EOFError("the last frame does not end")


def read_line_blocks(path: Path) -> Iterator[bytes]:
    """The content in blocks of whole lines, so that no character is ever split."""
    unfinished = b""
    for chunk in read_chunks(path, BLOCK_BYTES):
        end = chunk.rfind(b"\n") + 1
        if end:
            yield b"".join([unfinished, memoryview(chunk)[:end]])
        unfinished = chunk[end:] if end else unfinished + chunk
        if len(unfinished) > MAX_LINE_BYTES:
            raise DebateGraphError(
                f"{path}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
            )
    yield unfinished


def read_text(path: Path) -> str:
    """The whole of a file that cannot be read line by line."""
    content = bytearray()
    for chunk in read_chunks(path, BLOCK_BYTES):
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


def read_head(path: Path) -> bytes:
    """Enough of the content to recognise its format. Damage is left for the reader to report."""
    head = b""
    try:
        for chunk in read_chunks(path, 2 * HEAD_BYTES):
            head += chunk
            if len(head.lstrip()) >= HEAD_BYTES or len(head) > MAX_LINE_BYTES:
                break
    except DamagedArchiveError:
        if not head.strip():
            raise
    return head.removeprefix(codecs.BOM_UTF8).lstrip()[:HEAD_BYTES]

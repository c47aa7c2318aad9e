"""The bytes of a file, plain or compressed, with damage reported rather than passed over."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, TypeVar

from debategraph.errors import DebateGraphError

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
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}  # as Pushshift's
# By the bytes that open a file: its decompressor, and what may pad its streams.
_CODECS: dict[bytes, tuple[Callable[[], Any], bytes]] = {
    rb"BZh[1-9](1AY|\x17rE)": (bz2.BZ2Decompressor, b"\0\r\n "),
    rb"\xfd7zXZ": (lzma.LZMADecompressor, b"\0\r\n "),
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": (  # a frame, or a skippable frame
        partial(zstd.ZstdDecompressor, options=_LONG_WINDOW),
        b"",
    ),
}
_CORRUPT = (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)
Item = TypeVar("Item")


class DamagedArchiveError(DebateGraphError):
    """Raised after everything before the damage has been yielded."""


def prefetched(items: Iterable[Item]) -> Iterator[Item]:
    """The same items and errors, each made in a thread while the one before is in use."""
    stream = iter(items)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, stream, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, stream, None)
            yield item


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
        codec = next((c for pattern, c in _CODECS.items() if re.match(pattern, magic)), None)
        try:
            if codec:
                yield from _up_to_damage(partial(_streams, file, *codec), size)
            else:
                stream = gzip.GzipFile(fileobj=file) if magic.startswith(b"\x1f\x8b") else file
                yield from iter(partial(stream.read1, size), b"")
        except (EOFError, *_CORRUPT) as error:
            raise DamagedArchiveError(
                f"{path}: truncated or damaged near byte {file.tell():,} ({error})"
            ) from error


def _up_to_damage(read: Callable[[Iterator[int]], Iterator[bytes]], size: int) -> Iterator[bytes]:
    calls = 0
    try:
        for chunk in read(repeat(size)):
            calls += 1
            yield chunk
    except _CORRUPT:
        # The call that failed took its output with it, so go over that stretch in small steps.
        rest = bytearray()
        with suppress(*_CORRUPT):
            for chunk in islice(read(chain(repeat(size, calls), repeat(32))), calls, None):
                rest += chunk
        yield bytes(rest)
        raise


def _streams(
    file: io.BufferedReader, decompressor: Callable[[], Any], padding: bytes, sizes: Iterator[int]
) -> Iterator[bytes]:
    """What each call of the decompressor gives, which is at most the next of ``sizes`` in bytes.

    ``bz2.open`` and ``lzma.open`` end silently at a damaged stream that follows a whole one, and
    the many small calls of ``zstd.open`` could not run beside the decoding.
    """
    file.seek(0)
    stream = None  # the decompressor of the stream that has begun and not ended
    data = b""
    step = HEAD_BYTES  # it grows with a stream, since each short one copies all that was read ahead
    while True:
        if not data and (stream is None or stream.needs_input):
            data, step = file.read(step), min(2 * step, BLOCK_BYTES)
            if not data:
                break
        if stream is None and not (data := data.lstrip(padding)):
            continue
        stream = stream or decompressor()
        yield stream.decompress(data, next(sizes))
        data = b""
        if stream.eof:
            data, stream, step = stream.unused_data, None, HEAD_BYTES
    if stream:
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

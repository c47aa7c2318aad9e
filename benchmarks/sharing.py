"""Share real r/changemyview dumps, and search every byte for their names, ids and paths."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile, is_zipfile

import debategraph as dg
from benchmarks.common import arguments, table

DUMPS = ("cmv-threads", "pushshift-cmv")
KEPT = ("permalink", "name", "author_flair_text", "subreddit_id")
_NAMES = ("author", "approved_by", "banned_by")
_IDS = ("id", "name", "link_id", "parent_id", "subreddit_id")


def leaks(folder: Path, secrets: Iterable[str]) -> dict[str, str]:
    """For each secret that stands in a file or in a file's name, in any letter case, one such file."""
    found = {}
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        name = path.relative_to(folder).as_posix()
        parts = [name.encode(), path.read_bytes()]
        if is_zipfile(path):
            with ZipFile(io.BytesIO(parts[1])) as archive:
                parts += map(archive.read, archive.namelist())
        content = b"\n".join(parts).lower()
        found |= {secret: name for secret in secrets if secret.lower().encode() in content}
    return found


def secrets_of(dump: Path) -> set[str]:
    """From the raw files, and not as debategraph reads them."""
    secrets = {str(dump.resolve()), dump.name}
    for path in dump.iterdir():
        text = path.read_text()
        secrets.update([path.stem, *re.findall(r"\bu/([\w-]+)", text)])
        for line in text.splitlines():
            secrets.update(_names_and_ids(json.loads(line)))
    return secrets - {"[deleted]"}


def _names_and_ids(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _names_and_ids(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str) and key in (*_NAMES, *_IDS):
                yield re.sub(r"^t\d_", "", item)
            yield from _names_and_ids(item)


def main() -> None:
    args = arguments(__doc__)

    def rows() -> Iterator[list[Any]]:
        for dump in (args.data / "dumps" / name for name in DUMPS):
            secrets = secrets_of(dump)
            with TemporaryDirectory() as name:
                folder = Path(name)
                dg.build(dump, output=folder / "graphs", reading=dg.ReadSettings(keep=KEPT))
                dg.export(folder / "graphs", output=folder / "text", share=True, keep=KEPT)
                dg.export(folder / "graphs", output=folder / "none", text=False, keep=KEPT)
                before = len(leaks(folder / "graphs", secrets))
                after = [leaks(folder / part, secrets) or 0 for part in ("text", "none")]
                yield [dump.name, len(secrets), before, *after]

    table(["Dump", "Names, ids and paths", "In the graphs", "Shared", "Without text"], rows())


if __name__ == "__main__":
    main()

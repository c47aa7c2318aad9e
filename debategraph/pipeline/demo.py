"""The demo: the bundled sample, and a simulated history of its authors."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

from debategraph.pipeline.run import run
from debategraph.storage.formats import BUNDLED
from debategraph.threads import Comment, Thread

CAMPS = (
    ("owl", "moss", "wren", "birch", "fern", "lark", "pine", "heath"),
    ("slate", "reed", "flint", "ash", "crow", "thorn", "clay", "gorse"),
)
THREADS, TURNS, START = 400, 14, 1_660_000_000
ACROSS = 6  # how many times more readily someone answers the other camp than their own


def demo(output: Path, overwrite: bool = False) -> None:
    """Run every stage. Six threads are too few for author vectors, hence the history."""
    sample = sorted((BUNDLED / "sample").glob("*.ndjson"))
    run(*sample, output=output, overwrite=overwrite, history=simulated_history())


def simulated_history() -> Iterator[Thread]:
    """Earlier threads of the sample's forum, with replies and no text."""
    rng = Random(0)
    camp = {f"sample_{name}": side for side, names in enumerate(CAMPS) for name in names}
    for number in range(THREADS):
        authors, time = rng.choices(list(camp), k=TURNS), START + 86_400 * number
        comments = [Comment(f"past{number}", None, authors[0], created_utc=time)]
        for turn, author in enumerate(authors[1:], start=1):
            odds = [ACROSS ** (camp[author] != camp[other]) for other in authors[:turn]]
            [parent] = rng.choices(comments, odds)
            name = f"past{number}-{turn}"
            comments.append(Comment(name, parent.id, author, created_utc=time + 60 * turn))
        yield Thread(comments[0].id, comments, subreddit="ModelWrittenSample")

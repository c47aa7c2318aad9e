"""Winning Arguments: which of two replies on r/changemyview persuaded the poster."""

import bz2
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from debategraph.datasets.base import Benchmark, frozen_encoders
from debategraph.datasets.files import Contents, digest
from debategraph.evaluation.baselines import baseline_inputs
from debategraph.evaluation.tasks import PairProbe
from debategraph.evaluation.vectors import encoder_vectors
from debategraph.labels.files import Label
from debategraph.progress import log
from debategraph.threads import bare_id
from debategraph.training.compare import Arguments


class WinningArguments(Benchmark):
    """Winning Arguments (Tan et al. 2016): the 807 held-out pairs of replies from r/changemyview.

    Each graph is a post with its paired first replies. A reply's ``y`` is ``winner`` if its author went
    on to change the poster's view, and ``loser`` for a similar one whose author did not. A third of the
    threads, by a hash, are for validation and the rest for testing; there is no training split.

    Args:
        root, split, targets, settings, propositions, mirror, transform: As for :class:`Benchmark`.
            There are no targets.
    """

    name = "winning-arguments"
    address = "nishthaa/Persuasiveness/c8482710e9af8863db45bbcbbdba5ca962e9c4dc/data/cmv/pair_task"
    measure = "accuracy of a probe on winner minus loser, in five folds by thread within the split"
    credit = "Tan et al. 2016, via github.com/nishthaa/Persuasiveness"
    published = "accuracy 0.645 on all the pairs, after training on others (second-hand)"
    classes = ("loser", "winner")
    splits = ("validation", "test")

    @property
    def pairs(self) -> list[tuple[Label, Label]]:
        """The winners and losers of these threads, each with its ``id`` and its ``thread``."""
        threads = set(self.thread_ids)
        pairs = zip(self.label_rows[::2], self.label_rows[1::2], strict=True)
        return [(winner, loser) for winner, loser in pairs if winner.thread in threads]

    @classmethod
    def _read(cls, raw: Path, target: str) -> Contents:
        contents = Contents()
        replies = set()
        with bz2.open(raw / "heldout_pair_data.jsonlist.bz2") as lines:
            for pair in map(json.loads, lines):
                thread = bare_id(pair["op_name"])
                if thread not in contents.splits:
                    split = "test" if digest(thread) % 3 else "validation"
                    post = pair["op_title"], pair["op_text"], pair["op_author"]
                    contents.add_post(thread, split, *post)
                for key, label in (("positive", "winner"), ("negative", "loser")):
                    reply = pair[key]["comments"][0]
                    if reply["id"] not in replies:  # one may be in several pairs
                        replies.add(reply["id"])
                        written = reply["body"], reply["author"], reply["created_utc"]
                        contents.add_reply(thread, reply["id"], thread, *written)
                    contents.add_label(thread, reply["id"], label)
        return contents

    def _scores(
        self, recipes: dict[str, Arguments], seeds: int, split: str, balanced: bool
    ) -> Iterator[dict[str, Any]]:
        graphs = self.part(split)
        encoders, record = frozen_encoders(recipes, seeds, graphs)
        task = PairProbe.of(graphs, graphs.pairs, record)
        for note in task.notes:
            log.warning(f"{split.capitalize()} split: {note}.")
        for name, seed, encoder in encoders:
            score = task.score(encoder_vectors(graphs, task.labels, encoder)["model"])
            yield {"model": name, "seed": seed, "accuracy": score.value, "weight": 1}
        for name, x in baseline_inputs(graphs, task.labels, text_model=None).items():
            yield {"model": name, "seed": None, "accuracy": task.score(x).value, "weight": 1}

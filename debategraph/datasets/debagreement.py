"""DEBAGREEMENT: whether a Reddit reply agrees with its parent."""

import csv
from pathlib import Path

from debategraph.datasets.base import Benchmark
from debategraph.datasets.files import Contents, digest
from debategraph.threads import STANCES


class DEBAGREEMENT(Benchmark):
    """DEBAGREEMENT (Pougué-Biyong et al. 2021): 4,288 replies that crowd workers labelled.

    Each graph is a post's title, a comment, and a reply whose ``y`` is ``disagree``, ``neutral`` or
    ``agree``. The splits are ours, by a hash of the post. The bundled miner learned from all but the
    test split, so on its graphs no other split can be scored.

    Args:
        root, split, targets, settings, propositions, mirror, transform: As for :class:`Benchmark`.
            There are no targets.
    """

    name = "debagreement"
    address = "isabellelorge/contradiction/18f7e1a05088dfd7060e725efddfe87b8ee5a54d/data"
    measure = "accuracy and macro_f1 of a reply's stance towards its parent"
    credit = "Pougué-Biyong et al. 2021, via github.com/isabellelorge/contradiction"
    published = "accuracy 0.62 to 0.64, on another split with eight times the pairs (second-hand)"
    classes = STANCES

    @staticmethod
    def split_of(post: str) -> str:
        """Find the split of a post's replies. It is also the bundled miner's.

        Args:
            post: The ``submission_id``.

        Returns:
            ``test`` for a third of the posts, ``validation`` for a fifth of the rest, or ``train``.
        """
        if digest(post) % 3 == 0:
            return "test"
        return "validation" if digest(f"reader {post}") % 10 < 2 else "train"

    @classmethod
    def _read(cls, raw: Path, target: str) -> Contents:
        contents = Contents()
        with (raw / "dev.csv").open(encoding="utf-8", newline="") as table:
            for row in csv.DictReader(table):
                post, reply = row["submission_id"], row["msg_id_child"]
                # A parent may have several labelled replies, and each gets a copy of it.
                thread, parent = f"{post}-{reply}", f"{row['msg_id_parent']}-{reply}"
                time = int(row["exact_time"])
                contents.add_post(thread, cls.split_of(post), row["submission_text"])
                contents.add_reply(thread, parent, thread, row["body_parent"], row["author_parent"])
                contents.add_reply(
                    thread, reply, parent, row["body_child"], row["author_child"], time
                )
                contents.add_label(thread, reply, STANCES[int(row["label"])], group=post)
        return contents

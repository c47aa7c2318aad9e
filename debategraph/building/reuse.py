"""Build threads that were built before, and read only the comments whose inputs have changed.

What a model makes of a comment depends on that comment and its ancestors alone. So a comment is
taken from the earlier graph if none of those has changed, and any other is read with its ancestors.
"""

import hashlib
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import msgspec
from torch_geometric.data import HeteroData

from debategraph.building.builder import CommentFeatures, GraphBuilder
from debategraph.building.stance_tables import with_links_of_stances
from debategraph.data.schema import read_graph
from debategraph.data.store import StoredGraph, graph_thread
from debategraph.mining.miners import GoldMiner
from debategraph.stances import is_bot, is_self_reply
from debategraph.threads import Comment, Relation, Thread


class Built(NamedTuple):
    """The graphs of a group of threads, and how many of their comments were not read again."""

    graphs: list[HeteroData]
    reused: int


@dataclass
class _Plan:
    """``reused`` maps positions in the thread to those in ``earlier``. ``read`` has the others."""

    thread: Thread
    earlier: HeteroData | None
    reused: dict[int, int]
    read: list[int]


@dataclass
class Rebuilder:
    """Gives the graphs that ``builder`` would.

    Attributes:
        earlier: by a thread's id, a graph of it that was built in the same way.
        table_stances: the stances that a table gave the threads take the place of the miner's.
    """

    builder: GraphBuilder
    earlier: Mapping[str, StoredGraph]
    table_stances: bool = False

    def build_groups(self, groups: Iterable[Iterable[Thread]]) -> Generator[Built, None, None]:
        """As the builder's. No model is loaded while there is nothing to read."""
        plans = (list(map(self._plan, threads)) for threads in groups)
        for has_text, run in groupby(plans, key=lambda group: any(plan.read for plan in group)):
            if has_text:
                yield from self._read(run)
            else:
                yield from (self._built(group, []) for group in run)

    def _plan(self, thread: Thread) -> _Plan:
        if thread.id not in self.earlier:
            return _Plan(thread, None, {}, list(range(len(thread.comments))))
        earlier = read_graph(*self.earlier[thread.id][:3])
        positions = {key: i for i, key in enumerate(self._keys(graph_thread(earlier)))}
        matches = list(map(positions.get, self._keys(thread)))
        parents = thread.parents()
        read = set[int]()
        for index in reversed(range(len(matches))):
            if matches[index] is None or index in read:
                read.update((index, max(parents[index], 0)))
        reused = {i: old for i, old in enumerate(matches) if old is not None and i not in read}
        return _Plan(thread, earlier, reused, sorted(read))

    def _keys(self, thread: Thread) -> list[bytes]:
        """For each comment, a digest of all that the models are given of it and its ancestors."""
        scores = self.builder.settings.scores
        columns = [name.removeprefix("column:") for name in scores if name.startswith("column:")]
        keys: list[bytes] = []
        for comment, parent in zip(thread.comments, thread.parents(), strict=True):
            inputs = [comment.text, comment.title_length, comment.deleted, comment.orphan]
            inputs += [comment.column(name) for name in columns]
            if self._keeps_annotations:
                inputs += [comment.adus, comment.unreadable]
            else:  # these two decide whether it keeps the miner's stance
                inputs += [is_bot(comment), is_self_reply(comment, thread.comments[parent])]
            above = keys[parent] if parent >= 0 else b""
            keys.append(hashlib.sha256(above + msgspec.json.encode(inputs)).digest())
        return keys

    @property
    def _keeps_annotations(self) -> bool:
        return isinstance(self.builder.miner, GoldMiner)

    def _read(self, groups: Iterable[list[_Plan]]) -> Iterator[Built]:
        waiting = deque[list[_Plan]]()  # the builder takes the next group before it gives this one

        def parts() -> Iterator[list[Thread]]:
            for group in groups:
                waiting.append(group)
                yield [_part_to_read(plan) for plan in group if plan.read]

        with closing(self.builder.build_groups(parts())) as built:
            for graphs in built:
                yield self._built(waiting.popleft(), graphs)

    def _built(self, plans: list[_Plan], read: list[HeteroData]) -> Built:
        parts = iter(read)
        graphs = [self._joined(plan, next(parts) if plan.read else None) for plan in plans]
        return Built(graphs, sum(len(plan.reused) for plan in plans))

    def _joined(self, plan: _Plan, part: HeteroData | None) -> HeteroData:
        """One graph, of the comments that are reused and the ``part`` that was read."""
        if part is not None and not plan.reused and not self.table_stances:
            return part
        thread = plan.thread
        parents = thread.parents()
        read = {index: position for position, index in enumerate(plan.read)}
        comments = list(thread.comments)
        rows: dict[int, CommentFeatures] = {}
        relations: list[Relation] = []
        for graph, positions in ((plan.earlier, plan.reused), (part, read)):
            if graph is None:
                continue
            features = _comment_features(graph)
            rows |= {index: features[position] for index, position in positions.items()}
            if self._keeps_annotations:
                continue
            mined = graph_thread(graph)
            outgoing = defaultdict(list)
            for relation in mined.relations:
                outgoing[relation.source[0]].append(relation)
            for index, position in positions.items():
                comments[index] = self._annotated(comments[index], mined.comments[position])
                relations += [_moved(r, index, parents[index]) for r in outgoing[position]]
        if isinstance(self.builder.miner, GoldMiner):
            least = self.builder.miner.threshold
            relations = [r for r in thread.relations if r.confidence >= least]
        else:
            relations.sort(key=lambda relation: relation.source[0])
        thread = replace(thread, comments=comments, relations=relations)
        if self.table_stances:
            thread = with_links_of_stances(thread)
        return self.builder.assemble(thread, [rows[index] for index in range(len(comments))])

    def _annotated(self, comment: Comment, mined: Comment) -> Comment:
        labelled = comment if self.table_stances else mined
        return replace(
            comment,
            adus=mined.adus,
            unreadable=mined.unreadable,
            stance=labelled.stance,
            stance_probabilities=labelled.stance_probabilities,
            stance_from_table=self.table_stances and comment.stance_from_table,
        )


def _part_to_read(plan: _Plan) -> Thread:
    if not plan.reused:
        return plan.thread
    return replace(plan.thread, comments=[plan.thread.comments[i] for i in plan.read], relations=[])


def _moved(relation: Relation, index: int, parent: int) -> Relation:
    """A miner's relation stays within its comment, or leads to the parent."""
    target = index if relation.is_inner else parent
    return replace(
        relation, source=(index, relation.source[1]), target=(target, relation.target[1])
    )


def _comment_features(graph: HeteroData) -> list[CommentFeatures]:
    """A graph's tensors by comment, as the builder had them."""
    comment, adu = graph["comment"], graph["adu"]
    adus = graph["PartOf"].edge_index[1].bincount(minlength=len(comment.x)).tolist()
    token_counts = comment.token_count.tolist()
    tokens = graph.tokens.split(token_counts) if "tokens" in graph else [None] * len(adus)
    learned = adu.x[:, :-2]  # without the two flags
    columns = comment.x, token_counts, learned.split(adus), adu.token_span.split(adus), tokens
    return [CommentFeatures(*row) for row in zip(*columns, strict=True)]

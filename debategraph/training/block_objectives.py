"""The two objectives of the default embedding. Neither needs a label from the user."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize
from torch_geometric.data import HeteroData
from torch_geometric.utils import scatter

from debategraph.graph.features import Features
from debategraph.graph.schema import ATTACK, PART_OF, SUPPORT
from debategraph.models.blocks import stance_scores
from debategraph.nn.trees import parents_from_edges
from debategraph.training.objectives import Objective, Step, learned_rows


class Speakers(Objective):
    """SupCon on the speaker block, where the only rivals of an author's comments are in the same thread."""

    needs_blocks = True

    def __init__(self, weight: float = 1.0, temperature: float = 0.2) -> None:
        super().__init__(weight)
        self.temperature = temperature

    def forward(self, step: Step) -> Tensor | None:
        codes, known = step.blocks["speaker"], step.author >= 0
        rivals = ((step.thread[:, None] == step.thread) & known).fill_diagonal_(False)
        same = rivals & (step.author[:, None] == step.author)
        if not (anchors := same.any(1)).any():
            return None
        scores = (codes[anchors] @ codes.T / self.temperature).masked_fill(~rivals[anchors], -1e4)
        return -((scores.log_softmax(1) * same[anchors]).sum(1) / same[anchors].sum(1)).mean()


class Stance(Objective):
    """The stance block predicts a reply's mined stance: its relations and, above all, its stance score."""

    needs_blocks = True

    def prepare(
        self, data: HeteroData, encode: Callable[[HeteroData], Tensor]
    ) -> dict[str, Tensor]:
        against, towards = (_confidence_between(data, kind) for kind in (ATTACK, SUPPORT))
        neutral = 0.3 * (data["comment"].depth > 0)
        target = normalize(torch.stack([against, neutral, towards], dim=1), p=1)
        if (scored := stance_scores(next(iter(Features.of(data))), data.x_dict)) is not None:
            target = normalize(target + 5 * scored, p=1)
        return {"stance": target[learned_rows(data)]}

    def forward(self, step: Step) -> Tensor | None:
        replies = step.extra["stance"].sum(1) > 0
        if not replies.any():
            return None
        return cross_entropy(step.blocks["stance_logits"][replies], step.extra["stance"][replies])


def _confidence_between(data: HeteroData, edge_type: tuple[str, str, str]) -> Tensor:
    edges = data[edge_type]
    owner = parents_from_edges(data[PART_OF].edge_index, data["adu"].num_nodes)
    return scatter(
        edges.confidence * ~edges.is_inner,
        owner[edges.edge_index[0]],
        dim_size=data["comment"].num_nodes,
    )

"""The objectives of the default preset. They need only what every dump has.

Whatever one of them predicts has been hidden from the encoder: authors always, and relations by masking.
The text's features stay, so predicting a masked stance distils what the argument miner made of them.
All of them read the same masked view, so a step encodes its batch once.
"""

from collections import defaultdict, deque

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, softplus
from torch_geometric.data import HeteroData
from torch_geometric.utils import scatter

from debategraph.data.rounds import Cache, Rounds
from debategraph.data.schema import ATTACK, SUPPORT, adu_owners, comment_parents
from debategraph.losses import InfoNCELoss
from debategraph.losses.base import at_least_float
from debategraph.nn.transfer import moved
from debategraph.training.objectives import Objective, Step, ViewEncoder, learned_rows


class Speakers(Objective):
    """SupCon on the speaker block, where the only rivals of an author's comments are in the same thread."""

    needs_blocks, is_masked, blocks = True, True, ("speaker",)

    def __init__(self, weight: float = 1.0, temperature: float = 0.2) -> None:
        super().__init__(weight)
        self.temperature = temperature

    def prepare(self, data: HeteroData, encode: ViewEncoder) -> dict[str, Tensor]:
        return {"speaker": encode.learned(encode.masked.encoded.blocks["speaker"])}

    def forward(self, step: Step) -> Tensor | None:
        known = step.author >= 0
        rivals = ((step.thread[:, None] == step.thread) & known).fill_diagonal_(False)
        same = rivals & (step.author[:, None] == step.author)
        if not (same.any() & (rivals & ~same).any()):
            return None
        codes = normalize(at_least_float(step.extra["speaker"]))
        scores = (codes / self.temperature) @ codes.T
        log_p = scores.masked_fill(~rivals, torch.finfo(scores.dtype).min).log_softmax(1)
        losses = -log_p.where(same, 0).sum(1) / same.sum(1).clamp(min=1)
        return losses.sum() / (losses > 0).sum().clamp(min=1)  # one with no rival teaches nothing


class Sides(Objective):
    """In the stance block an author is near themselves and their allies, and far from their opponents.

    Those are known by the hidden relations alone. The thread's other pairs count as far, so that
    its topic draws nobody together.
    """

    needs_blocks, is_masked, blocks = True, True, ("stance",)

    def __init__(self, weight: float = 1.0, temperature: float = 0.3) -> None:
        super().__init__(weight)
        self.temperature = temperature

    def prepare(self, data: HeteroData, encode: ViewEncoder) -> dict[str, Tensor]:
        hidden, _, encoded = encode.masked
        against, towards = _leanings(data)
        extra = {
            "side": encoded.blocks["stance"],
            "leaning": (towards - against).sign() * hidden,
            "answered": encode.groups["author"][comment_parents(data)],
        }
        return {name: encode.learned(values) for name, values in extra.items()}

    def forward(self, step: Step) -> Tensor | None:
        codes, leaning, answered = (step.extra[k] for k in ("side", "leaning", "answered"))
        known = step.author >= 0
        names, number = torch.cat([step.author, answered]).unique(return_inverse=True)
        author, other = number.view(2, -1)
        ties = leaning.new_zeros(len(names), len(names))
        ties.index_put_((author, other), leaning * (known & (answered >= 0)), accumulate=True)
        i, j = (step.thread[:, None] == step.thread).triu(1).nonzero().T
        tie, is_same = (ties + ties.T)[author[i], author[j]], author[i] == author[j]
        near = torch.stack([is_same & known[i], ~is_same & (tie > 0)])
        far = torch.stack([~is_same & (tie < 0), ~is_same & (tie == 0)])
        pairs = torch.stack([near, far])  # [2, 2, pairs]
        if not pairs.any():
            return None
        cosines = (codes @ codes.T)[i, j] / self.temperature
        losses = softplus(torch.stack([-cosines, cosines]))[:, None]
        # The mean over each kind of pair, over the kinds that are near or far, and over those two.
        for _ in range(pairs.dim()):
            losses, pairs = (losses * pairs).sum(-1) / pairs.sum(-1).clamp(min=1), pairs.any(-1)
        return losses


class Stance(Objective):
    """The vectors of a masked reply and of its parent tell the stance that was hidden."""

    needs_blocks, is_masked, blocks = True, True, ("stance",)

    def prepare(self, data: HeteroData, encode: ViewEncoder) -> dict[str, Tensor]:
        against, towards = _leanings(data)
        node = data["comment"]
        target = normalize(torch.stack([against, 0.3 * (node.depth > 0), towards], dim=1), p=1)
        hidden, _, encoded = encode.masked
        target = node.stance_probabilities.where(node.stance_probabilities.isfinite(), target)
        rows = (hidden & (target.sum(1) > 0)).nonzero()[:, 0]
        return {"stance": target[rows], "guess": encoded.blocks["stance_logits"][rows]}

    def forward(self, step: Step) -> Tensor | None:
        target = step.extra["stance"]
        return cross_entropy(step.extra["guess"], target) if len(target) else None


class RelationEnds(Objective):
    """InfoNCE between the two ADUs of each hidden relation, against those of the others."""

    is_masked, blocks = True, ()

    def __init__(self, weight: float = 1.0, temperature: float = 0.1) -> None:
        super().__init__(weight)
        self.loss = InfoNCELoss(temperature)

    def prepare(self, data: HeteroData, encode: ViewEncoder) -> dict[str, Tensor]:
        _, links, encoded = encode.masked
        source, target = (encoded.wanted_adus().index_select(0, ends) for ends in links)
        return {"link source": source, "link target": target}

    def forward(self, step: Step) -> Tensor | None:
        source, target = step.extra["link source"], step.extra["link target"]
        return self.loss(source, target) if len(source) > 1 else None


def _leanings(data: HeteroData) -> list[Tensor]:
    """Each comment's confidence in attacking, and in supporting, another."""
    owner = adu_owners(data)
    leanings = []
    for edges in (data[ATTACK], data[SUPPORT]):
        source, target = owner[edges.edge_index]
        outwards = edges.confidence * (source != target)
        leanings.append(scatter(outwards, source, dim_size=data["comment"].num_nodes))
    return leanings


CANDIDATES = 16  # the latest speakers, among whom an addressee is picked out
USUAL_STANCES = (0.6, 0.2, 0.2)  # disagree, neutral, agree


class Exchanges(Objective):
    """InfoNCE over the pairs of a recent speaker and a stance, from the vectors before a turn.

    A participant should next disagree with someone far, or agree with someone near. The negatives
    are hard ones: people of the same thread, and so on the same subject.
    """

    needs_blocks, is_masked, blocks = True, True, ()

    def __init__(self, weight: float = 1.0, temperature: float = 0.67) -> None:
        super().__init__(weight)
        self.temperature = temperature
        self.known_rounds: Cache = {}

    def prepare(self, data: HeteroData, encode: ViewEncoder) -> dict[str, Tensor]:
        rounds = Rounds.of(encode.loaded, self.known_rounds)
        contests = _contests(rounds, learned_rows(encode.loaded)[rounds.comment].tolist())
        fields, contests = moved((vars(rounds), contests), encode.rows.device)
        rounds = Rounds(**fields)
        assert encode.encoder.participants
        vectors = encode.encoder.participants(data, rounds)[rounds.comment]
        exchange, previous_turn, answer = contests[:, :3].T
        candidates = contests[:, 3:]
        cosines = (vectors[previous_turn] @ vectors.T).gather(1, candidates.clamp(min=0))
        return {
            "candidate cosines": cosines,
            "is candidate": candidates >= 0,
            "addressee": answer,
            "exchange stance": rounds.stance[exchange],
        }

    def forward(self, step: Step) -> Tensor | None:
        cosines, answer = step.extra["candidate cosines"], step.extra["addressee"]
        if not len(answer):
            return None
        # What needs no vectors is given: the latest speakers, and disagreement, are likelier.
        recency = -torch.arange(1, CANDIDATES + 1, device=cosines.device).to(cosines).log()
        prior = recency[:, None] + cosines.new_tensor(USUAL_STANCES).log()
        logits = prior + cosines[:, :, None] * cosines.new_tensor([-1, 0, 1]) / self.temperature
        logits = logits.masked_fill(~step.extra["is candidate"][:, :, None], -1e4)
        log_p = logits - logits.logsumexp(dim=(1, 2), keepdim=True)
        of_addressee = log_p.take_along_dim(answer[:, None, None], dim=1)[:, 0]
        return -(of_addressee * step.extra["exchange stance"]).sum(1).mean()


def _contests(rounds: Rounds, is_learned: list[bool]) -> Tensor:
    """A row for each exchange whose speaker has spoken before, and had a choice of whom to address.

    It holds the exchange, the speaker's previous turn, the addressee's place among the candidates,
    and then each candidate's latest turn, newest first and padded with -1.
    """
    exchanges = defaultdict(list)
    for number, (turn, other) in enumerate(rounds.addressed.T.tolist()):
        exchanges[turn].append((number, other))
    rows = []
    latest: dict[int, int] = {}
    recent = deque[int](maxlen=CANDIDATES)
    for turn, (who, seat) in enumerate(torch.stack([rounds.speaker, rounds.seat], 1).tolist()):
        if seat == 0 and who not in latest:  # a new thread
            recent.clear()
        if who in recent:
            recent.remove(who)
        if who in latest and len(recent) > 1 and is_learned[turn]:
            turns = [latest[other] for other in recent] + [-1] * (CANDIDATES - len(recent))
            for number, other in exchanges[turn]:
                if other in recent:
                    rows.append([number, latest[who], recent.index(other), *turns])
        latest[who] = turn
        recent.appendleft(who)
    return rounds.comment.new_tensor(rows).reshape(-1, 3 + CANDIDATES)

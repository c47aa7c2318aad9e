"""The objective of the participant encoder: to tell whom someone will address next, and how."""

from collections import defaultdict, deque

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.rounds import Rounds
from debategraph.training.objectives import Encode, Objective, Step

CANDIDATES = 16  # the latest speakers, among whom an addressee is picked out
USUAL_STANCES = (0.6, 0.2, 0.2)  # disagree, neutral, agree


class Exchanges(Objective):
    """InfoNCE over the pairs of a recent speaker and a stance, from the vectors before a turn.

    A participant should next disagree with someone far, or agree with someone near. The negatives
    are hard ones: people of the same thread, and so on the same subject.
    """

    needs_blocks, blocks = True, ()

    def __init__(self, weight: float = 1.0, temperature: float = 0.67) -> None:
        super().__init__(weight)
        self.temperature = temperature

    def prepare(self, data: HeteroData, encode: Encode) -> dict[str, Tensor]:
        rounds = Rounds.of(data)
        assert encode.encoder.participants
        vectors = encode.encoder.participants(data, rounds)[rounds.comment]
        contests = _contests(rounds, encode.rows[rounds.comment].tolist())
        exchange, previous_turn, answer = contests[:, :3].T
        candidates = contests[:, 3:]
        cosines = (vectors[previous_turn, None] * vectors[candidates]).sum(2)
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
        recency = -torch.arange(1, CANDIDATES + 1).to(cosines).log()
        prior = recency[:, None] + cosines.new_tensor(USUAL_STANCES).log()
        logits = prior + cosines[:, :, None] * cosines.new_tensor([-1, 0, 1]) / self.temperature
        logits = logits.masked_fill(~step.extra["is candidate"][:, :, None], -1e4)
        log_p = logits - logits.logsumexp(dim=(1, 2), keepdim=True)
        return -(log_p[range(len(answer)), answer] * step.extra["exchange stance"]).sum(1).mean()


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

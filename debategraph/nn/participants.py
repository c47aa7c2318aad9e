"""A memory for each participant of a debate, which their turns and exchanges update in order."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

_PRIME = 97
CODE_CHANNELS = 2 * _PRIME


def orthogonal_codes(numbers: Tensor) -> Tensor:
    """``[n, CODE_CHANNELS]``: a fixed unit vector for each number, so that strangers start unrelated.

    A number's digits in base 97 are the coefficients of a wave's phase. The first 97 codes are exactly
    orthogonal, and no two of the first 97³ have a cosine above 0.21 (Weil's bound).
    """
    powers = torch.arange(3, device=numbers.device)
    digits = numbers[:, None, None] // _PRIME**powers % _PRIME
    place = torch.arange(_PRIME, device=numbers.device)[:, None]
    angle = (digits * place ** (powers + 1)).sum(2) % _PRIME * (2 * torch.pi / _PRIME)
    return normalize(torch.cat([angle.cos(), angle.sin()], dim=1))


class ParticipantMemory(nn.Module):
    """Gives each turn the vector of its speaker, from that turn and those before it.

    As in a temporal graph network (Rossi et al. 2020), each participant has a state. At a turn, the
    speaker's state fades by ``keep`` and takes in what was said. Then, for each participant who is
    addressed, the two take in each other's direction, times a signed weight. So opponents come to
    point apart, and an opponent's opponent comes near. The cost is linear in the turns.

    Args:
        keep: The share of a state that outlasts its owner's next turn, before training.

    Example:
        Bob attacks Ann, and Cat attacks Bob, which brings her near Ann.

        >>> said, speaker = torch.eye(3), torch.tensor([0, 1, 2])
        >>> addressed = torch.tensor([[1, 2], [0, 1]])
        >>> ann, bob, cat = dg.nn.ParticipantMemory()(said, speaker, addressed, -torch.ones(2, 2))
        >>> bool(ann @ cat > 0 > ann @ bob)
        True
    """

    def __init__(self, keep: float = 0.9) -> None:
        super().__init__()
        self.keep = keep
        self.keep_logit = nn.Parameter(torch.empty(()))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Go back to the share that it was made with."""
        nn.init.constant_(self.keep_logit, math.log(self.keep / (1 - self.keep)))

    def forward(self, said: Tensor, speaker: Tensor, addressed: Tensor, weight: Tensor) -> Tensor:
        """Run through the turns.

        Args:
            said: ``[turns, channels]``, what each turn adds to its speaker, in the order of time.
            speaker: ``[turns]``, the number of each turn's participant.
            addressed: ``[2, exchanges]``, a turn and the number of a participant whom it addresses.
            weight: ``[exchanges, 2]``, how much the speaker takes of the other, and the other of
                the speaker. It is negative where they disagree.

        Returns:
            ``[turns, channels]``, unit vectors.
        """
        exchanges: list[list[tuple[int, Tensor]]] = [[] for _ in speaker]
        for (turn, other), both in zip(addressed.T.tolist(), weight.unbind(), strict=True):
            exchanges[turn].append((other, both))
        keep = self.keep_logit.sigmoid()
        states: dict[int, Tensor] = {}
        vectors = []
        for who, words, of_turn in zip(speaker.tolist(), said.unbind(), exchanges, strict=True):
            states[who] = keep * states[who] + words if who in states else words
            for other, (to_speaker, to_other) in of_turn:
                if other in states:
                    speaker_direction = normalize(states[who], dim=0)
                    states[who] = states[who] + to_speaker * normalize(states[other], dim=0)
                    states[other] = states[other] + to_other * speaker_direction
            vectors.append(states[who])
        return normalize(torch.stack(vectors)) if vectors else said

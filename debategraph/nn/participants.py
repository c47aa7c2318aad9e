"""A memory for each participant of a debate, which their turns and exchanges update in order."""

import math
from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from debategraph.nn.transfer import moved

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
    point apart, and an opponent's opponent comes near. Turns that share no participant, within a
    thread or across threads, are computed together.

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
        if not len(said):
            return said
        steps, sizes, last = _schedule(*moved((speaker, addressed), "cpu"))
        states = said.new_zeros(int(steps[:, 0].max()) + 2, said.shape[1])  # the last is nobody's
        steps, last = moved((steps, last), said.device)
        people, turn, exchange = steps[:, :2], steps[:, 2], steps[:, 3]

        # Each is [steps, 2, ...], with a row for the speaker and one for the other.
        speaks = pad(turn[:, None, None] >= 0, (0, 0, 0, 1))
        fades = torch.where(speaks, self.keep_logit.sigmoid(), 1).to(said)
        words = speaks * said[turn, None]
        taken = pad(weight, (0, 0, 0, 1))[exchange].to(said)  # the exchange -1 weighs nothing
        of_oneself = pad(taken.sum(1)[:, None, None], (0, 1, 0, 1))
        mixes = torch.where(people[:, 1:, None] < 0, of_oneself, taken.diag_embed().flip(2))

        results = []
        with torch.autocast(said.device.type, enabled=False):  # the states keep one dtype
            for who, fade, new, mix in zip(
                *(part.split(sizes) for part in (people, fades, words, mixes)), strict=True
            ):
                both = new.addcmul(fade, states[who])
                states[who] = both = both.baddbmm(mix, normalize(both, dim=2))
                results.append(both)
        return normalize(torch.cat(results)[last, 0])


def _schedule(speaker: Tensor, addressed: Tensor) -> tuple[Tensor, list[int], Tensor]:
    """Sort the steps into levels, in each of which no participant has two.

    In a step ``[speaker, other, turn, exchange]`` the speaker takes in the turn, and then the two have
    the exchange. -1 stands for none: a turn is taken in at its first step alone, and it may address
    nobody, or its own speaker.

    Returns:
        The steps ``[steps, 4]`` level by level, the sizes of the levels, and each turn's last step.
    """
    exchanges = defaultdict(list)
    for number, (turn, other) in enumerate(addressed.T.tolist()):
        exchanges[turn].append((other, number))
    seats: dict[int, int] = {}
    reached: dict[int, int] = defaultdict(int)  # the levels up to a participant's latest step
    steps, levels, last = [], [], []
    for turn, name in enumerate(speaker.tolist()):
        who = seats.setdefault(name, len(seats))
        met = [(seats[other], number) for other, number in exchanges[turn] if other in seats]
        for count, (other, number) in enumerate(met or [(who, -1)]):
            levels.append(max(reached[who], reached[other]))
            reached[who] = reached[other] = levels[-1] + 1
            steps.append([who, -1 if other == who else other, -1 if count else turn, number])
        last.append(len(steps) - 1)
    level, order = torch.tensor(levels).sort(stable=True)
    return torch.tensor(steps)[order], level.bincount().tolist(), order.argsort()[last]

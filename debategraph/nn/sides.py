"""Sides in a tree of signed replies: the attacker of my attacker is on my side."""

from torch import Tensor
from torch.nn.functional import normalize

from debategraph.nn.trees import carried_down


def signed_codes(own: Tensor, evidence: Tensor, parent: Tensor) -> Tensor:
    """``v[i] = r[i] v[parent[i]] + sqrt(1 - r[i]²) own[i]``, with ``r = tanh(evidence)``.

    ``evidence`` is negative for a node that opposes its parent. If the ``own`` codes are nearly
    orthogonal, the cosine of two results is the product of ``r`` along the walk between them.
    """
    evidence = evidence.clamp(-5, 5)
    return normalize(
        carried_down(normalize(own) / evidence.cosh()[:, None], evidence.tanh(), parent)
    )

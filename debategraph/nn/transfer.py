"""Move many tensors between devices at once.

A GPU waits at every copy, and at every operation whose shape depends on its data. So the layers work
out their indices on the CPU, between one copy down and one copy up.
"""

from collections import Counter, defaultdict
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

Nest = TypeVar("Nest")
BUFFER = 2**25  # numbers in one copy, so that a large model needs little spare memory


def moved(nest: Nest, device: torch.device | str) -> Nest:
    """Lists, dicts and named tuples with their tensors on ``device``, in one copy for each dtype.

    Gradients flow back through it. The tensors that moved together are views of one buffer.
    """
    leaves, shape = tree_flatten(nest)
    buffers, filled = defaultdict(list), Counter[object]()
    for place, leaf in enumerate(leaves):
        if not isinstance(leaf, Tensor) or leaf.device == torch.device(device):
            continue
        if leaf.layout != torch.strided:
            leaves[place] = leaf.to(device)
        else:
            kind = leaf.device, leaf.dtype, leaf.requires_grad
            filled[kind] += leaf.numel()
            buffers[kind, filled[kind] // BUFFER].append(place)
    for places in buffers.values():
        joined = torch.cat([leaves[place].flatten() for place in places]).to(device)
        parts = joined.split([leaves[place].numel() for place in places])
        for place, part in zip(places, parts, strict=True):
            leaves[place] = part.view_as(leaves[place])
    return tree_unflatten(leaves, shape)

"""Learn a vector for each author from whom they answer, and check on held-out threads that it pays."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.fft import idct
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.func import functional_call
from torch_geometric.utils import scatter

from debategraph.errors import DebateGraphError
from debategraph.labels.table import split_by_hash
from debategraph.losses.addressee import AddresseeLoss
from debategraph.nn.author_embedding import AuthorEmbedding
from debategraph.participants.history import History
from debategraph.participants.replies import Replies
from debategraph.participants.vectors import AuthorVectors, HeldOutCheck
from debategraph.settings import at_least

HELD_OUT = 0.2  # of the threads
SIGNIFICANT = 2.0  # standard errors
SHORT = 0.3  # a learned vector that is much longer than this is scaled to a length near 1
BASELINE_STEPS = 10
CHUNK = 1 << 14  # replies or pairs, whose tensors then stay in the cache


@dataclass(frozen=True)
class AuthorSettings:
    """How authors' vectors are learned. The defaults were chosen on validation threads of 4forums.

    Args:
        channels: The size of a vector.
        decays: The weights of the vectors' L2 penalty among which held-out threads choose.
        popularity_decays: The same for each member's bias towards being answered.
        thread_decay: The weight of the penalty on a thread's having a temperature of its own.
        axis_power: Each principal axis of a community is weighted by its variance to this power.
        steps: The iterations of L-BFGS in each fit.
        starts: How many final fits, from different random vectors, are averaged.
        seed: Of the random starts, and of the choice of held-out threads.
    """

    channels: int = 8
    decays: tuple[float, ...] = (6.0, 3.0, 1.5)
    popularity_decays: tuple[float, ...] = (128.0, 32.0, 8.0, 2.0, 0.5)
    thread_decay: float = 2.0
    axis_power: float = 0.75
    steps: int = 40
    starts: int = 3
    seed: int = 0

    def __post_init__(self) -> None:
        at_least(self, 1, "steps", "starts")
        for weights in (self.decays, self.popularity_decays, [self.thread_decay]):
            if not weights or min(weights) <= 0:
                raise DebateGraphError(f"decays must be positive numbers, not {list(weights)}")


def fit_authors(history: History, settings: AuthorSettings | None = None) -> AuthorVectors:
    """Learn a vector for each author who writes in several threads, in each of their communities.

    Each reply must pick its addressee among the thread's latest speakers: someone near if it agrees,
    and someone far if it disagrees. A reply that was not mined has its community's mean stance.
    Held-out threads choose the regularisation, and the communities in which vectors predict better
    than none. The final fit is on all threads. No label is used.

    Args:
        history: Who answered whom, with mined stances for some of the replies.
        settings: How to fit.

    Returns:
        The vectors and their ``check``. There are no vectors if they gain nothing on held-out
        threads, or if no reply has a stance.
    """
    settings = settings or AuthorSettings()
    replies = Replies.of(history)
    threads = np.unique(history.thread)
    ids = [history.thread_ids[thread] for thread in threads]
    _, held_out = split_by_hash(ids, (1 - HELD_OUT, HELD_OUT), settings.seed)
    is_held_out = torch.isin(replies.thread, torch.from_numpy(threads[held_out]))
    check = HeldOutCheck(mean_stance=replies.mean_stance, comments=len(history.thread))
    keep = np.zeros(len(replies.author), bool)
    vectors = torch.zeros(len(keep), settings.channels)
    if replies.mean_stance is not None and is_held_out.any() and not is_held_out.all():
        decay, popularity_decay, baseline, loss = _select(replies, is_held_out, settings)
        gain = torch.bincount(replies.thread, baseline - loss, len(history.thread_ids)).numpy()
        keep, significant = _members_who_gain(replies, history, gain)
        weight = float(replies.weight[is_held_out].sum())
        check = replace(
            check,
            replies=int(is_held_out.sum()),
            baseline=float(baseline.sum()) / weight,
            loss=float(loss.sum()) / weight,
            standard_error=float(np.linalg.norm(gain)) / weight,
            decay=decay,
            communities=len(np.unique(history.community[replies.thread.numpy()])),
            communities_with_gain=significant,
        )
        if keep.any():
            vectors = _mean_of_starts(replies, decay, popularity_decay, settings)
            vectors = _by_community(vectors, replies, settings.axis_power)
    return _table(history, check, replies, keep, vectors[keep])


def _table(
    history: History, check: HeldOutCheck, replies: Replies, keep: np.ndarray, vectors: Tensor
) -> AuthorVectors:
    """The members who ``keep`` a vector, and each of those authors once more with their mean."""
    authors, author = torch.from_numpy(replies.author[keep]).unique(return_inverse=True)
    exchanges, threads = (torch.from_numpy(n[keep]) for n in (replies.exchanges, replies.threads))
    total = partial(scatter, index=author, dim_size=len(authors))
    mean = total(exchanges[:, None] * vectors) / total(exchanges).clamp(min=1)[:, None]
    # A rotation keeps the inner products, and spreads each principal axis over all the columns.
    # A classifier that standardises its columns would otherwise blow up the minor axes.
    rotation = torch.from_numpy(idct(np.eye(vectors.size(1), dtype=np.float32), norm="ortho"))
    vectors = torch.cat([vectors, mean]) @ rotation
    return AuthorVectors.of(
        history,
        replace(check, authors=len(authors)),
        np.concatenate([replies.author[keep], authors]),
        np.concatenate([replies.community[keep], np.full(len(authors), -1)]),
        vectors=vectors / (vectors.square().sum(1, keepdim=True) + SHORT**2).sqrt(),
        exchanges=torch.cat([exchanges, total(exchanges)]),
        threads=torch.cat([threads, total(threads)]),
    )


class _PairProducts(torch.autograd.Function):
    """The inner products of pairs of rows. Unlike indexing, it holds no copy of a row for each pair."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, pairs: csr_array) -> Tensor:
        ctx.vectors, ctx.pairs = vectors.detach().numpy(), pairs
        rows, columns = (
            torch.from_numpy(end).split(CHUNK) for end in pairs.tocoo(copy=False).coords
        )
        ones = vectors.new_ones(vectors.size(1))
        chunks = zip(rows, columns, strict=True)
        return torch.cat(
            [(vectors.index_select(0, a) * vectors.index_select(0, b)) @ ones for a, b in chunks]
        )

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        pairs = csr_array((gradient.numpy(), ctx.pairs.indices, ctx.pairs.indptr), ctx.pairs.shape)
        return torch.from_numpy(pairs @ ctx.vectors + pairs.T @ ctx.vectors), None


class _AddresseeModel(nn.Module):
    """What a reply's logits are made of: ``recency + popularity + sign * sharpness * similarity``.

    A member's popularity is how many replies they draw from anyone. A thread's sharpness is an inverse
    temperature, which lets small talk count for less than a debate. With no channels, it is the baseline.
    """

    def __init__(self, replies: Replies, channels: int) -> None:
        super().__init__()
        self.embedding = AuthorEmbedding(torch.from_numpy(replies.author + 1), channels)
        self.popularity = nn.Parameter(torch.zeros(len(replies.author)))
        self.sharpness = nn.Parameter(torch.zeros(int(replies.thread.max()) + 1))  # added to 1

    def forward(self, replies: Replies) -> tuple[list[Tensor], Tensor]:
        """The similarity of each pair, the popularity and the sharpness; and the penalty of each."""
        vectors = self.embedding() * (self.embedding.author > 0)[:, None]
        similarity = _PairProducts.apply(vectors, replies.pairs)
        penalties = [
            self.embedding.penalty(),
            self.popularity.square().sum(),
            self.sharpness.square().sum(),
        ]
        return [similarity, self.popularity, self.sharpness], torch.stack(penalties)


def _losses(tables: list[Tensor], replies: Replies, weight: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Each reply's weighted loss, and the gradient of their sum for each of the model's ``tables``.

    The replies go in chunks. At millions of them, getting memory would cost more than the arithmetic.
    """
    losses, gradients = [], [torch.zeros_like(table) for table in tables]
    loss = AddresseeLoss(reduction="none")
    for start in range(0, len(weight), CHUNK):
        part = slice(start, start + CHUNK)
        places = replies.pair[:, part], replies.candidate[:, part], replies.thread[part]
        rows = [place.flatten() for place in places]
        similarity, popularity, sharpness = taken = [
            table.detach().index_select(0, row).view(place.shape).requires_grad_()
            for table, row, place in zip(tables, rows, places, strict=True)
        ]
        with torch.enable_grad():
            sign, bias = replies.sign[part] * (1 + sharpness), replies.recency[:, part] + popularity
            own = weight[part] * loss(similarity, replies.target[part], sign, bias)
            slopes = torch.autograd.grad(own.sum(), taken)
        for gradient, row, slope in zip(gradients, rows, slopes, strict=True):
            gradient.scatter_add_(0, row, slope.flatten())
        losses.append(own.detach())
    return torch.cat(losses), gradients


def _fit(
    replies: Replies,
    weight: Tensor,
    decay: float,
    popularity_decay: float,
    settings: AuthorSettings,
) -> _AddresseeModel:
    """Minimise the replies' weighted losses and the penalties, by full-batch L-BFGS."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        model = _AddresseeModel(replies, settings.channels)
    decays = weight.new_tensor([decay, popularity_decay, settings.thread_decay])
    # Some write ten thousand times as much as others. Optimising rescaled parameters evens that out,
    # and the model holds those until the end.
    scales = {
        name: value.rsqrt() for name, value in _curvatures(model, replies, weight, decays).items()
    }
    free = dict(model.named_parameters())
    optimiser = torch.optim.LBFGS(
        free.values(),
        max_iter=settings.steps,
        history_size=8,
        line_search_fn="strong_wolfe",
        tolerance_change=1e-2,
    )

    def parameters() -> dict[str, Tensor]:
        return {name: value * scales[name] for name, value in free.items()}

    def objective() -> Tensor:
        optimiser.zero_grad()
        tables, penalties = functional_call(model, parameters(), (replies,))
        losses, gradients = _losses(tables, replies, weight)
        torch.autograd.backward([*tables, penalties], [*gradients, decays])
        return losses.sum(dtype=torch.double) + penalties.detach() @ decays

    optimiser.step(objective)
    model.load_state_dict(parameters(), strict=False)  # the buffer stays
    return model.requires_grad_(False)


def _curvatures(
    model: _AddresseeModel, replies: Replies, weight: Tensor, decays: Tensor
) -> dict[str, Tensor]:
    """Roughly the diagonal of the objective's Hessian, for each parameter."""
    members = len(replies.author)
    probability = replies.recency.softmax(0)
    variance = probability * (1 - probability) * weight
    as_candidate = torch.bincount(replies.candidate.flatten(), variance.flatten(), members)
    variance *= replies.sign.abs()
    by_pair = torch.bincount(replies.pair.flatten(), variance.flatten(), replies.pairs.nnz)
    low, high = map(torch.from_numpy, replies.pairs.tocoo().coords)
    local = torch.bincount(low, by_pair, members) + torch.bincount(high, by_pair, members)
    shared = torch.bincount(model.embedding.author, local)
    square = 0.15  # a typical square of one channel of the other member's vector
    return {
        "embedding.shared": 2 * decays[0] + square * shared[:, None],
        "embedding.local": 2 * decays[0] * model.embedding.local_decay + square * local[:, None],
        "popularity": 2 * decays[1] + as_candidate,
        "sharpness": 2 * decays[2] + square**2 * torch.bincount(replies.thread, weight),
    }


def _select(
    replies: Replies, is_held_out: Tensor, settings: AuthorSettings
) -> tuple[float, float, Tensor, Tensor]:
    """The best decays of vectors and popularity, and the held-out losses without vectors and with."""
    training, held_out = replies.weight * ~is_held_out, replies.weight * is_held_out

    def losses(decay: float, popularity_decay: float, settings: AuthorSettings) -> Tensor:
        model = _fit(replies, training, decay, popularity_decay, settings)
        return _losses(model(replies)[0], replies, held_out)[0].double()

    def best(tried: dict[float, Tensor]) -> float:
        return min(tried, key=lambda decay: float(tried[decay].sum()))

    # The baseline is tuned too, or vectors would gain by standing in for popularity.
    plain = replace(settings, channels=0, steps=BASELINE_STEPS)
    baselines = {decay: losses(1.0, decay, plain) for decay in settings.popularity_decays}
    popularity_decay = best(baselines)
    baseline = baselines[popularity_decay]

    tried = {}
    for decay in sorted(settings.decays, reverse=True):
        tried[decay] = losses(decay, popularity_decay, settings)
        excess = (tried[decay] - tried[best(tried)]).sum()
        if excess > 1:  # it overfits, and a weaker decay would overfit more
            break
    decay = best(tried)

    # Often one side draws more replies, which belongs in the vectors: so the stronger decay wins a tie.
    if (strongest := max(baselines)) > popularity_decay:
        rival = losses(decay, strongest, settings)
        harm = torch.bincount(replies.thread, rival - tried[decay])
        if harm.sum() < SIGNIFICANT * harm.norm():
            return decay, strongest, baseline, rival
    return decay, popularity_decay, baseline, tried[decay]


def _members_who_gain(
    replies: Replies, history: History, gain: np.ndarray
) -> tuple[np.ndarray, int]:
    """From each thread's held-out ``gain``: who keeps a vector, and how many communities gain clearly.

    A small community has too few held-out threads to tell. Unless vectors do harm there, it keeps
    those of the authors who also write where the gain is clear.
    """
    total = np.bincount(history.community, gain, len(history.communities))
    error = np.bincount(history.community, gain**2, len(history.communities)) ** 0.5
    is_significant = total > SIGNIFICANT * error
    if not is_significant.any() and gain.sum() > SIGNIFICANT * np.linalg.norm(gain):
        is_significant = total > 0  # the gain is clear only when they are taken together
    is_member = replies.author >= 0
    proven = replies.author[is_significant[replies.community] & is_member]
    keep = np.isin(replies.author, proven) & (total >= -SIGNIFICANT * error)[replies.community]
    return keep, int(is_significant.sum())


def _mean_of_starts(
    replies: Replies, decay: float, popularity_decay: float, settings: AuthorSettings
) -> Tensor:
    """Vectors whose inner products are nearest to the mean of several fits', whose axes differ."""
    seeds = range(settings.seed * settings.starts, (settings.seed + 1) * settings.starts)
    fits = (
        _fit(replies, replies.weight, decay, popularity_decay, replace(settings, seed=seed))
        for seed in seeds
    )
    joined = torch.cat([model.embedding() for model in fits], dim=1) / settings.starts**0.5
    _, axes = torch.linalg.eigh(joined.T @ joined)
    return joined @ axes.flip(1)[:, : settings.channels]


def _by_community(vectors: Tensor, replies: Replies, power: float) -> Tensor:
    """Stress the directions along which each community is divided.

    People take sides subject by subject. The principal axes of a community's active members are its
    own subjects, and what is left of a vector is mostly other communities' subjects, or noise.
    """
    community, size = torch.from_numpy(replies.community), vectors.size(1)
    activity = torch.from_numpy(replies.exchanges * (replies.author >= 0))
    moments = vectors.new_zeros(int(community.max()) + 1, size, size)
    moments.index_add_(0, community, (activity[:, None] * vectors)[:, :, None] * vectors[:, None])
    variance, axes = torch.linalg.eigh(moments)
    share = variance.clamp(min=0) / variance[:, -1:].clamp(min=1e-12)
    weighting = (axes * share[:, None] ** power) @ axes.mT
    return (vectors[:, None] @ weighting[community])[:, 0]

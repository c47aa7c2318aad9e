"""Transforms of the columns of ``x``. Each notes in the graph's ``features`` what it has done."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sklearn.preprocessing import StandardScaler
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from debategraph.data.features import Features
from debategraph.data.schema import NODE_TYPES
from debategraph.errors import DebateGraphError, unknown


class Standardise(BaseTransform):
    """Scales each column of ``x`` to the mean 0 and the variance 1 that it has in some graphs.

    The statistics are fixed here, so a node's result depends on no batch and on no test graph. An
    ADU's two flags stay 0 or 1. A :class:`DebateEncoder` scales its own inputs, and refuses these.

    Args:
        graphs: The training graphs: a dataset, a loader, a list or one batch.

    Example:
        >>> train, test = dg.DebateDataset("graphs").split(0.8, 0.2)
        >>> test = test.with_transform(dg.transforms.Standardise(train))
    """

    def __init__(self, graphs: Iterable[HeteroData] | HeteroData) -> None:
        self.scalers: dict[str, StandardScaler] = {}
        for data in [graphs] if isinstance(graphs, HeteroData) else graphs:
            if not isinstance(data, HeteroData):
                raise DebateGraphError("Standardise takes graphs, such as a DebateDataset")
            self.features = _features(data)
            for node in NODE_TYPES:
                if len(x := data[node].x.double().numpy(force=True)):
                    self.scalers.setdefault(node, StandardScaler()).partial_fit(x)
        if not self.scalers:
            raise DebateGraphError("Standardise needs at least one graph to be fitted on")
        for node, scaler in self.scalers.items():
            flags = [
                i for i, name in enumerate(self.features.columns(node)) if name.startswith("is_")
            ]
            scaler.mean_[flags], scaler.scale_[flags] = 0, 1

    def forward(self, data: HeteroData) -> HeteroData:
        """Scale the features.

        Args:
            data: A graph or a batch, with the columns of those that it was fitted on.

        Returns:
            The same with scaled ``x``.
        """
        ours, theirs = self.features, _features(data)
        is_alike = (ours.kept, ours.standardised) == (theirs.kept, theirs.standardised)
        for node, scaler in self.scalers.items():
            x = data[node].x
            if not is_alike or ours.differences(theirs) or x.shape[1] != len(scaler.mean_):
                raise DebateGraphError("Standardise was fitted on graphs with other features")
            data[node].x = (x - x.new_tensor(scaler.mean_)) / x.new_tensor(scaler.scale_)
        return _described(data, replace(theirs, standardised=True))


class SelectFeatures(BaseTransform):
    """Keeps only the named features, in their stored order. Columns that you appended stay too.

    A name is a block such as ``counts``, a column such as ``counts.questions``, or the start of some,
    such as ``info.emotion``. ``dataset.features.columns(node)`` lists the columns.

    Args:
        comment: The names for comments. By default their ``x`` stays as it is.
        adu: The same for ADUs.
        zero: Set the other columns to zero instead of removing them. A :class:`DebateEncoder` finds
            its inputs by their places, so it needs this.

    Example:
        >>> select = dg.transforms.SelectFeatures(comment=["meaning", "counts.questions"])
        >>> select(dg.DebateDataset("graphs")[0])["comment"].x.shape
        torch.Size([12, 385])
    """

    _keeps_named = True

    def __init__(
        self,
        *,
        comment: str | Sequence[str] | None = None,
        adu: str | Sequence[str] | None = None,
        zero: bool = False,
    ) -> None:
        self.names = {
            node: [names] if isinstance(names, str) else list(names)
            for node, names in (("comment", comment), ("adu", adu))
            if names is not None
        }
        self.zero = zero

    def forward(self, data: HeteroData) -> HeteroData:
        """Choose the columns.

        Args:
            data: A graph or a batch.

        Returns:
            The same with those columns.
        """
        features = _features(data)
        kept, zeroed = dict(features.kept), set(features.zeroed)
        for node, names in self.names.items():
            columns, x = features.columns(node), data[node].x
            named = set().union(*(_places(name, columns, node) for name in names))
            places = [i for i in range(len(columns)) if (i in named) == self._keeps_named]
            with_own = [*places, *range(len(columns), x.shape[1])]
            if self.zero:
                data[node].x = x.new_zeros(x.shape)
                data[node].x[:, with_own] = x[:, with_own]
                zeroed.add(f"{node}: {'all but ' * self._keeps_named}{', '.join(sorted(names))}")
            elif not with_own:
                raise DebateGraphError(f"no feature of {node} nodes would be left; pass zero=True")
            elif len(places) < len(columns):
                data[node].x = x[:, with_own]
                kept[node] = tuple(kept.get(node, range(len(columns)))[i] for i in places)
        changed = replace(features, kept=tuple(sorted(kept.items())), zeroed=tuple(sorted(zeroed)))
        return _described(data, changed)


class DropFeatures(SelectFeatures):
    """Removes the named features, which are named as for :class:`SelectFeatures`.

    Args:
        comment: The names for comments. By default their ``x`` stays as it is.
        adu: The same for ADUs.
        zero: Set them to zero instead of removing them, as a :class:`DebateEncoder` needs.

    Example:
        >>> ablation = dg.transforms.DropFeatures(comment=["reading", "info.stance"], zero=True)
        >>> dataset = dg.DebateDataset("graphs", transform=ablation)
    """

    _keeps_named = False


def _places(name: str, columns: Sequence[str], node: str) -> list[int]:
    places = [i for i, column in enumerate(columns) if f"{column}.".startswith(f"{name}.")]
    if not places:
        blocks = dict.fromkeys(column.partition(".")[0] for column in columns)
        raise unknown(f"{node} feature", name, [*blocks, *columns] if "." in name else blocks)
    return places


def _features(data: HeteroData) -> Features:
    features = next(iter(Features.of(data)))
    for node in NODE_TYPES:
        if data[node].x.shape[1] < sum(features.blocks(node).values()):
            raise DebateGraphError(
                f"an earlier transform has removed columns of {node} nodes, so their names are not "
                "known; remove them with DropFeatures"
            )
    return features


def _described(data: HeteroData, features: Features) -> HeteroData:
    text = features.to_json()
    data.features = text if isinstance(data.features, str) else [text] * len(data.features)
    return data

"""The participant encoder: a debate to a vector for each author at each of their turns."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize
from torch_geometric.data import HeteroData
from torch_geometric.nn.inits import reset

from debategraph.data.rounds import EXCHANGE_FEATURES, Rounds
from debategraph.models.inputs import check_as_built, check_dtype
from debategraph.nn.participants import CODE_CHANNELS, ParticipantMemory, orthogonal_codes
from debategraph.participants.vectors import AuthorVectors
from debategraph.threads import STANCES

# Where training starts, as chosen on validation threads. An exchange weighs so much if it disagrees,
# is neutral or agrees, and less if it quotes: people mostly quote what they rebut.
STANCE_WEIGHTS, QUOTING_WEIGHT = (-0.4, 0.0, 0.8), -0.15
OWN_LENGTH, TEXT_LENGTH, AUTHOR_LENGTH = 0.3, 0.15, 0.5  # of what a turn adds to its speaker
TEXT_CHANNELS = 62


class ParticipantEncoder(nn.Module):
    """Gives each comment the vector of its author at that moment. Within a thread, allies lie close.

    A turn adds its speaker's own code, and a projection of its text, to a
    :class:`~debategraph.nn.ParticipantMemory`. It also ties the speaker to everyone whom it answers or
    quotes, with a signed weight that is learned from its stance and from how it addresses them.
    For given weights, no vector depends on a later comment, or on another thread of the batch.

    With ``authors``, a turn also adds its speaker's learned vector, in columns of its own at the end.
    Allies then lie close across threads too.

    The bundled one is ``DebateEncoder.from_pretrained().participants``.

    Args:
        in_channels: How many of the first columns of a comment's ``x`` are its text: ``features.dim``.
        exchanges: Whether replies and quotations are read at all.
        signed: Whether their stances are read. If not, every exchange is taken to disagree.
        dropout: The share of the text's columns that training drops.

    Attributes:
        authors: The :class:`AuthorVectors` that ``train`` learned, or None. They are saved with the
            model, but are no part of its ``state_dict``.

    Example:
        >>> dataset = dg.DebateDataset("graphs")
        >>> dg.ParticipantEncoder(dataset.features.dim)(dataset.thread("demo1")).shape
        torch.Size([12, 256])
    """

    authors: AuthorVectors | None = None

    def __init__(
        self, in_channels: int, exchanges: bool = True, signed: bool = True, dropout: float = 0.3
    ) -> None:
        super().__init__()
        self.in_channels, self.exchanges, self.signed = in_channels, exchanges, signed
        self.own_length = nn.Parameter(torch.empty(()))
        self.text = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(in_channels, TEXT_CHANNELS, bias=False)
        )
        self.memory = ParticipantMemory()
        self.exchange_weights = nn.Linear(len(STANCES) + len(EXCHANGE_FEATURES), 2, bias=False)
        self.reset_parameters()

    @property
    def out_channels(self) -> int:
        """The size of a vector."""
        return CODE_CHANNELS + TEXT_CHANNELS + (self.authors.vectors.size(1) if self.authors else 0)

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draw a new projection of the text, go back to the starting weights, and forget the authors."""
        self.authors = None
        reset(self.text)
        self.memory.reset_parameters()
        self.own_length.fill_(OWN_LENGTH)
        start = [*STANCE_WEIGHTS, *(QUOTING_WEIGHT * (n == "is_quoted") for n in EXCHANGE_FEATURES)]
        self.exchange_weights.weight.copy_(torch.tensor(start))

    def forward(self, data: HeteroData, rounds: Rounds | None = None) -> Tensor:
        """Encode the participants of a graph or a batch.

        Args:
            data: A graph or a batch.
            rounds: Its turns in time, if you have them already.

        Returns:
            ``[comments, out_channels]``, unit vectors in the order of the graph's comments.
        """
        check_dtype(self.own_length.dtype)
        check_as_built(data)
        rounds = rounds or Rounds.of(data)
        text = data["comment"].x[rounds.comment, : self.in_channels].to(self.own_length)
        words = normalize(self.text(layer_norm(text, (self.in_channels,))))
        codes = orthogonal_codes(rounds.seat).to(words)
        said = torch.cat([self.own_length * codes, TEXT_LENGTH * words], dim=1)
        if self.authors:
            learned = self.authors.of_comments(data)[rounds.comment].to(said)
            said = torch.cat([said, AUTHOR_LENGTH * learned], dim=1)

        stance = rounds.stance
        if not self.signed:
            stance = stance.new_tensor([name == "disagree" for name in STANCES]).expand_as(stance)
        weight = self.exchange_weights(torch.cat([stance, rounds.features], dim=1).to(said))
        vectors = self.memory(said, rounds.speaker, rounds.addressed, weight * self.exchanges)
        return vectors[rounds.comment.argsort()]


def participant_encoder(encoder: nn.Module) -> ParticipantEncoder | None:
    """The one that any encoder has among its modules."""
    return next((one for one in encoder.modules() if isinstance(one, ParticipantEncoder)), None)


def authors_of(encoder: nn.Module) -> AuthorVectors | None:
    """The author vectors that any encoder holds."""
    participants = participant_encoder(encoder)
    return participants.authors if participants else None

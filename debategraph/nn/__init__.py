"""Layers: tensors in, tensors out. They work on any graph, not only on debates."""

from debategraph.nn.author_embedding import AuthorEmbedding
from debategraph.nn.crf import BIOCRF
from debategraph.nn.hetero_encoder import HeteroEncoder
from debategraph.nn.metapath_conv import MetaPathConv, PathAttention
from debategraph.nn.participants import ParticipantMemory
from debategraph.nn.pooling import AttentionPool
from debategraph.nn.speakers import SpeakerCarry
from debategraph.nn.trees import TreeLSTM

__all__ = [
    "BIOCRF",
    "AttentionPool",
    "AuthorEmbedding",
    "HeteroEncoder",
    "MetaPathConv",
    "ParticipantMemory",
    "PathAttention",
    "SpeakerCarry",
    "TreeLSTM",
]

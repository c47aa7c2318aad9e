"""What the bundled encoder's vectors mean."""

import pytest
import torch
from torch import cosine_similarity

import debategraph as dg
from debategraph.data.schema import adu_owners, relation_ends
from debategraph.data.views import masked
from debategraph.models.interface import EncodedBatch

SAYINGS = [
    "Cities should make their buses free.",
    "Fares pay for new vehicles.",
    "Collecting the money costs nearly as much.",
    "My grandmother cannot afford a ticket.",
    "Drivers lose a minute at every stop.",
]


@pytest.fixture(scope="module")
def encoder():
    return dg.DebateEncoder.from_pretrained().requires_grad_(False)


def graph(texts, parents, types=()):
    comments = [
        dg.Comment(f"c{i}", f"c{parent}" if i else None, text=text, adus=[dg.ADU(0, len(text))])
        for i, (text, parent) in enumerate(zip(texts, parents, strict=True))
    ]
    relations = [dg.Relation((i, 0), (parents[i], 0), kind, 0.6) for i, kind in enumerate(types, 1)]
    return dg.GraphBuilder(miner="gold")(dg.Thread("t", comments, relations))


@pytest.mark.parametrize(
    ("types", "sides"),
    [
        (["Attack", "Attack", "Support", "Attack"], [1, -1, 1, 1, -1]),
        (["Support", "Attack", "Attack", "Support"], [1, 1, -1, 1, 1]),
    ],
)
def test_the_relations_decide_who_is_near_in_the_stance_block(encoder, types, sides):
    codes = encoder.encode(graph(SAYINGS, [-1, 0, 1, 2, 0], types)).blocks["stance"]
    sides = torch.tensor(sides)
    assert (codes[:3] @ codes.T).sign().tolist() == (sides[:3, None] * sides).tolist()


def test_the_vector_moves_with_its_relations(encoder):
    attacks, none = (
        encoder(graph(SAYINGS[:2], [-1, 0], types))["comment"][1:] for types in (["Attack"], [])
    )
    assert cosine_similarity(attacks, none) < 0.9


def test_the_type_of_a_relation_can_be_read_from_the_vector_whatever_the_text(encoder):
    """A direction that is found on some texts parts Attack from Support on all the others.

    The counts, which simply hold the type, are left out: this is about the learned columns.
    """
    pairs = [[a, b] for a, b in zip(SAYINGS, SAYINGS[1:] + SAYINGS[:1], strict=True)]
    learned = slice(-len(encoder.count_names))
    attacks, supports = (
        torch.stack(
            [encoder(graph(pair, [-1, 0], [kind]))["comment"][1, learned] for pair in pairs]
        )
        for kind in ("Attack", "Support")
    )
    direction = (attacks - supports)[:2].mean(0)
    assert (attacks[2:] @ direction).min() > (supports[2:] @ direction).max()


def test_an_argument_is_found_in_other_words(encoder):
    query = graph(
        ["Public transport ought to cost nothing.", "Elderly people are too poor to ride."],
        [-1, 0],
        ["Attack"],
    )
    asked, known = encoder.encode(query), encoder.encode(graph(SAYINGS, [-1, 0, 1, 2, 0]))
    assert (asked.adu @ known.adu.T).argmax(1).tolist() == [0, 3]
    assert (asked.blocks["text"] @ known.blocks["text"].T).argmax(1).tolist() == [0, 3]


def test_counts_are_plain(encoder):
    counts = encoder.encode(graph(SAYINGS[:2], [-1, 0], ["Attack"])).blocks["counts"].expm1()
    named = dict(zip(encoder.count_names, counts[1].tolist(), strict=True))
    assert [named[k] for k in ("words", "inter_attacks", "inter_supports")] == pytest.approx(
        [5, 1, 0]
    )


def test_masking_leaves_no_trace_of_what_is_to_be_predicted(encoder, sample_threads):
    data = dg.GraphBuilder()(sample_threads[0])
    hidden, owner = torch.arange(data["comment"].num_nodes) % 2 == 1, adu_owners(data)
    assert hidden[owner[relation_ends(data)[0]]].any()
    other = data.clone()
    for a, b, end in (("Attack", "Support", 0), ("AttackedBy", "SupportedBy", 1)):
        for into, out in ((a, b), (b, a)):  # the hidden comments' relations change their type
            own, moved = (hidden[owner[data[e].edge_index[end]]] for e in (into, out))
            for key, value in data[into].items():
                other[into][key] = torch.cat([value[..., ~own], data[out][key][..., moved]], -1)
    other["comment"].x[hidden, -3:] = data["comment"].x[hidden, -3:].flip(1)
    assert not torch.allclose(encoder(data)["comment"], encoder(other)["comment"])
    torch.testing.assert_close(encoder(masked(data, hidden)), encoder(masked(other, hidden)))


@pytest.mark.parametrize("preset", ["default", "plain"])
def test_the_vectors_of_some_adus_are_those_rows_of_all(dataset, preset):
    class Inspecting(dg.DebateEncoder):
        def encode(self, data, blocks=()):
            return super().encode(data, blocks=blocks)

    some = torch.tensor([3, 0, 3])
    for kind in (dg.DebateEncoder, Inspecting):
        encoder = kind.from_preset(preset, dataset.features).eval()
        found = EncodedBatch(encoder, dataset[0], adus=some).wanted_adus()
        torch.testing.assert_close(found, encoder.encode(dataset[0]).adu[some])

import torch

import debategraph as dg
from debategraph.losses.addressee import AddresseeLoss


def test_an_author_shares_a_part_among_their_communities():
    embedding = dg.nn.AuthorEmbedding(torch.tensor([0, 0, 1]), channels=2, local_decay=3)
    with torch.no_grad():
        embedding.shared.copy_(torch.tensor([[1.0, 0], [0, 2]]))
        embedding.local[1, 1] = 1
    assert embedding().tolist() == [[1, 0], [1, 1], [0, 2]]
    assert embedding(torch.tensor([[2, -1]])).tolist() == [[[0, 2], [0, 0]]]
    assert embedding.penalty() == 1 + 4 + 3 * 1


def test_a_plain_training_loop_parts_opponents():
    embedding, loss = dg.nn.AuthorEmbedding(torch.arange(4), channels=2), AddresseeLoss("sum")
    replier, candidates = torch.arange(4), torch.tensor([[2, 3, 1, 0], [1, 0, 3, 2]])
    optimiser = torch.optim.Adam(embedding.parameters(), 0.1)
    for _ in range(60):
        optimiser.zero_grad()
        similarity = (embedding(replier) * embedding(candidates)).sum(2)
        total = loss(similarity, torch.zeros_like(replier), -torch.ones(4))
        (total + 0.1 * embedding.penalty()).backward()
        optimiser.step()
    vectors = embedding()
    assert (vectors @ vectors[0] > 0).tolist() == [True, True, False, False]

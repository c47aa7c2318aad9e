import torch

from debategraph.nn.spans import BiLSTM, minus_features, span_maxima, span_means


def test_span_means():
    means = span_means(torch.arange(4.0)[:, None], torch.tensor([[0, 2], [1, 4], [2, 2]]))
    assert means[:, 0].tolist() == [0.5, 2, 0]


def test_span_maxima_with_gaps_empty_spans_and_a_shared_token():
    x = torch.randn(12, 40, requires_grad=True)
    spans = [(1, 4), (3, 4), (3, 6), (7, 7), (7, 11), (12, 12)]
    expected = torch.stack([x[a:b].amax(0) if a < b else torch.zeros(40) for a, b in spans])
    actual = span_maxima(x, torch.tensor(spans))
    assert actual.equal(expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (actual, expected)))
    assert span_maxima(x[:0], torch.tensor([[0, 0]])).equal(torch.zeros(1, 40))


def test_lstm_minus_follows_its_formula_for_each_sequence_alone():
    lstm, lengths, x = BiLSTM(3, 2), torch.tensor([5, 0, 20, 3]), torch.randn(28, 3)
    owner, spans = torch.tensor([0, 2, 3, 1]), torch.tensor([[1, 3], [0, 20], [2, 3], [0, 0]])
    actual = minus_features(lstm(x, lengths), lengths, owner, spans)
    zero = torch.zeros(2)
    for row, sequence, (i, end) in zip(actual[:3], owner, spans.tolist(), strict=False):
        tokens, j = x.split(lengths.tolist())[sequence], end - 1
        f, b = lstm.ahead(tokens)[0], lstm.behind(tokens.flip(0))[0].flip(0)
        before, after = f[i - 1] if i else zero, b[j + 1] if end < len(tokens) else zero
        torch.testing.assert_close(row, torch.cat([f[j] - before, b[i] - after, before, after]))
    assert not actual[3].any()

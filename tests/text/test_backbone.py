import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from debategraph import BackboneSettings
from debategraph.text.backbone import Backbone
from debategraph.text.windows import batches_by_length, batches_of_fixed_shapes

PAIRS = [("cats are good", "dogs are bad and no"), ("yes", None), ("", "dogs")]


def test_a_widened_bert_and_its_saved_copy_read_as_the_original(tiny_bert, tmp_path):
    wide = Backbone(BackboneSettings(f"longformer:{tiny_bert}"))
    wide.save_pretrained(tmp_path)
    for name in (tiny_bert, str(tmp_path)):
        for a, b in zip(wide(PAIRS), Backbone(BackboneSettings(name))(PAIRS), strict=True):
            torch.testing.assert_close(a.summary(), b.summary(), atol=1e-4, rtol=0)


def test_fewer_layers_give_that_layers_states(tiny_bert):
    whole = Backbone(BackboneSettings(tiny_bert))
    inputs = whole.windower.tokenizer("cats are good", return_tensors="pt").to(whole.device)
    expected = whole.model(**inputs, output_hidden_states=True).hidden_states[1][0, 1:-1]
    [reading] = Backbone(BackboneSettings(f"{tiny_bert}@1"))([("cats are good", None)])
    torch.testing.assert_close(reading.states, expected.cpu(), atol=1e-4, rtol=0)


@pytest.fixture(scope="module")
def windower(tiny_bert):
    return Backbone(BackboneSettings(tiny_bert)).windower


@given(st.integers(0, 400), st.integers(0, 100))
def test_windows_cover_each_token_once(windower, own, context):
    windows = list(windower.windows(list(range(1000, 1000 + own)), [7] * context))
    assert [i for w in windows for i in w.ids[w.own]] == list(range(1000, 1000 + own))
    assert all(len(w.ids) <= 64 and w.ids[w.context] == [7] * min(context, 32) for w in windows)


def test_text_beyond_the_limit_is_read_to_its_end(building):
    text = "cats are good " * 1500 + "dogs"
    [reading] = Backbone(building.backbone)([(text, "no")])
    assert len(reading.states) == 4501
    assert text[slice(*reading.offsets[-1])] == "dogs"


def test_a_typed_special_token_stays_text(tiny_bert):
    windower = Backbone(BackboneSettings(tiny_bert)).windower
    assert not set(windower.tokenize(["no [SEP] [PAD]"])[0].ids) & {0, 3}


def test_batches_keep_to_the_budget():
    assert list(batches_by_length([3, 50, 9, 10, 2], 20)) == [[1], [3, 2], [0, 4]]


@given(st.lists(st.integers(1, 4096), min_size=1, max_size=30))
def test_a_fixed_shape_follows_from_a_windows_own_length(lengths):
    shapes = {
        i: shape for batch, shape in batches_of_fixed_shapes(lengths, 8192, 4096) for i in batch
    }
    for i, length in enumerate(lengths):
        assert [shapes[i]] == [shape for _, shape in batches_of_fixed_shapes([length], 8192, 4096)]
        assert length <= shapes[i][1] <= max(1.5 * length, length + 32)


def test_padding_to_a_fixed_shape_changes_no_state(building):
    backbone = Backbone(building.backbone)
    [window] = backbone.windower.windows([5, 6, 7], [8])
    alone, padded = (backbone.model(**backbone.collate([window], s))[-1] for s in (None, (4, 32)))
    torch.testing.assert_close(padded[0, : len(window.ids)], alone[0], atol=1e-5, rtol=0)

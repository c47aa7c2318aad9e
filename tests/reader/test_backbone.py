import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from debategraph import BackboneSettings, DebateGraphError
from debategraph.reader.backbone import Backbone, frozen_backbone
from debategraph.reader.windows import batches_by_length

PAIRS = [("cats are good", "dogs are bad and no"), ("yes", None), ("", "dogs")]


def test_a_widened_bert_and_its_saved_copy_read_as_the_original(tiny_bert, tmp_path):
    wide = Backbone(BackboneSettings(f"longformer:{tiny_bert}"))
    wide.save_pretrained(tmp_path)
    for name in (tiny_bert, str(tmp_path)):
        for a, b in zip(
            wide.read(PAIRS), Backbone(BackboneSettings(name)).read(PAIRS), strict=True
        ):
            torch.testing.assert_close(a.summary(), b.summary(), atol=1e-4, rtol=0)


def test_fewer_layers_give_that_layers_states(tiny_bert):
    whole = Backbone(BackboneSettings(tiny_bert))
    inputs = whole.windower.tokenizer("cats are good", return_tensors="pt").to(whole.device)
    expected = whole.model(**inputs, output_hidden_states=True).hidden_states[1][0, 1:-1]
    [reading] = Backbone(BackboneSettings(f"{tiny_bert}@1")).read([("cats are good", None)])
    torch.testing.assert_close(reading.states, expected.cpu(), atol=1e-4, rtol=0)


@given(st.integers(0, 400), st.integers(0, 100))
def test_windows_cover_each_token_once(tiny_bert, own, context):
    windower = frozen_backbone(BackboneSettings(tiny_bert)).windower
    windows = list(windower.windows(list(range(1000, 1000 + own)), [7] * context))
    assert [i for w in windows for i in w.ids[w.own]] == list(range(1000, 1000 + own))
    assert all(len(w.ids) <= 64 and w.ids[w.context] == [7] * min(context, 32) for w in windows)


def test_text_beyond_the_limit_is_read_to_its_end(building):
    text = "cats are good " * 1500 + "dogs"
    [reading] = frozen_backbone(building.backbone).read([(text, "no")])
    assert len(reading.states) == 4501
    assert text[slice(*reading.offsets[-1])] == "dogs"


def test_a_typed_special_token_stays_text(tiny_bert):
    windower = frozen_backbone(BackboneSettings(tiny_bert)).windower
    assert not set(windower.tokenize(["no [SEP] [PAD]"])[0].ids) & {0, 3}


def test_batches_keep_to_the_budget():
    assert list(batches_by_length([3, 50, 9, 10, 2], 20)) == [[1], [3, 2], [0, 4]]


def test_a_folder_without_a_model_is_one_sentence(tmp_path):
    with pytest.raises(DebateGraphError, match="cannot load the model"):
        Backbone(BackboneSettings(str(tmp_path)))

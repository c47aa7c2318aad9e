import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, T5Config, XLNetConfig

from debategraph import BackboneSettings, Comment, DebateEncoder, DebateGraphError, Thread
from debategraph.text.backbone import Backbone
from debategraph.text.frozen import FrozenBackbone, sentence_vectors, worker_threads
from debategraph.text.hub import PretrainedFiles
from debategraph.text.settings import SENTENCE_ENCODER
from debategraph.text.turns import Chunk, turns_of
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


@given(st.lists(st.tuples(st.integers(1, 4096), st.integers(1, 2)), min_size=1, max_size=30))
def test_a_fixed_shape_follows_from_a_window_alone(sizes):
    batches = list(batches_of_fixed_shapes(sizes, 8192, 4096))
    assert sorted(i for batch, _ in batches for i in batch) == list(range(len(sizes)))
    for batch, shape in batches:
        assert len({sizes[i][1] for i in batch}) == 1
        for i in batch:
            assert list(batches_of_fixed_shapes([sizes[i]], 8192, 4096)) == [([0], shape)]
            length = sizes[i][0]
            assert length <= shape[1] <= max(1.5 * length, length + 32)


@pytest.fixture
def shapes_on_a_gpu(monkeypatch):
    """Call it, and backbones take themselves to be on a GPU with bf16. It lists their batches' shapes."""
    shapes, collate = [], Backbone.collate

    def collate_on_the_cpu(backbone, windows, shape=None):
        with monkeypatch.context() as patch:
            patch.setattr(Backbone, "device", torch.device("cpu"))
            inputs = collate(backbone, windows, shape)
        shapes.append(tuple(inputs["input_ids"].shape))
        return inputs

    def autocast(device_type, dtype, enabled):
        return cpu_autocast("cpu", dtype, enabled)

    def pretend():
        monkeypatch.setattr(Backbone, "device", torch.device("cuda"))
        monkeypatch.setattr(Backbone, "collate", collate_on_the_cpu)
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
        monkeypatch.setattr(torch, "autocast", autocast)
        return shapes

    cpu_autocast = torch.autocast
    return pretend


def chunk_of(*texts):
    posts = [Thread(str(i), [Comment(str(i), text=text)]) for i, text in enumerate(texts)]
    return Chunk([turn for post in posts for turn in turns_of(post)])


def test_on_a_gpu_a_build_reads_a_comment_in_one_shape_whatever_is_beside_it(
    building, shapes_on_a_gpu
):
    frozen, shapes = FrozenBackbone(Backbone(building.backbone), "fast"), shapes_on_a_gpu()
    states = []
    for chunk in (chunk_of("cats are good"), chunk_of("cats are good", "dogs are bad", "no")):
        with worker_threads() as workers:
            frozen.start(chunk, workers)  # as a build does, with gradients on
            states.append(frozen(chunk)[0].states)
    assert len(set(shapes)) == 1
    assert states[0].equal(states[1])


@torch.no_grad()
@pytest.mark.parametrize(("precision", "most"), [("fast", 1024), ("full", 300)])
def test_on_a_gpu_a_few_comments_are_padded_little(building, shapes_on_a_gpu, precision, most):
    frozen, shapes = FrozenBackbone(Backbone(building.backbone), precision), shapes_on_a_gpu()
    frozen(chunk_of("cats " * 200, "dogs " * 60))
    assert 260 < sum(rows * length for rows, length in shapes) <= most


def test_on_a_gpu_a_fine_tuned_backbone_rounds_only_in_training(dataset, shapes_on_a_gpu):
    encoder = DebateEncoder(dataset.features).attach_backbone().eval()
    exact = encoder.backbone(dataset[0])["comment"].x
    shapes_on_a_gpu()
    assert not encoder.train().backbone(dataset[0])["comment"].x.allclose(exact, atol=1e-4)
    assert encoder.eval().backbone(dataset[0])["comment"].x.allclose(exact, atol=1e-5)


def test_padding_to_a_fixed_shape_changes_no_state(building):
    backbone = Backbone(building.backbone)
    [window] = backbone.windower.windows([5, 6, 7], [8])
    alone, padded = (backbone.model(**backbone.collate([window], s))[-1] for s in (None, (4, 32)))
    torch.testing.assert_close(padded[0, : len(window.ids)], alone[0], atol=1e-5, rtol=0)


@torch.no_grad()
def test_sentence_vectors_are_close_to_the_stock_models_and_ignore_their_batch():
    texts = ["", "!", "Quite so.", "Trams cost more to build, but they last. " * 40]
    files = PretrainedFiles(SENTENCE_ENCODER)
    inputs = files.tokenizer()(
        texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
    )
    states = files.model(AutoModel)(**inputs).last_hidden_state
    stock = torch.nn.functional.normalize(
        (states * inputs.attention_mask[..., None]).sum(1)
    ).numpy()
    assert sentence_vectors(texts, precision="full") == pytest.approx(stock, abs=1e-5)
    fast = sentence_vectors(texts)
    assert (fast * stock).sum(1).min() > 0.99
    assert sentence_vectors(texts[2:3]) == pytest.approx(fast[2:3], abs=1e-5)


def test_a_model_with_a_decoder_is_refused_and_one_without_a_limit_reads(tiny_bert, tmp_path):
    tokenizer = PretrainedFiles(tiny_bert).tokenizer()
    sizes = {"vocab_size": len(tokenizer), "d_model": 8}
    configs = {
        "t5": T5Config(**sizes, d_kv=4, d_ff=8, num_layers=1, num_heads=2),
        "xlnet": XLNetConfig(**sizes, n_layer=1, n_head=2, d_inner=8),
    }
    for name, config in configs.items():
        AutoModel.from_config(config).save_pretrained(tmp_path / name)
        tokenizer.save_pretrained(tmp_path / name)
    with pytest.raises(DebateGraphError, match="has a decoder too"):
        Backbone(BackboneSettings(str(tmp_path / "t5")))
    [read] = Backbone(BackboneSettings(str(tmp_path / "xlnet")))(PAIRS[:1])
    assert read.states.shape == (len(tokenizer.tokenize(PAIRS[0][0])), 8)

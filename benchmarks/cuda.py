"""Check the CUDA path with tiny random models and no network. Exits non-zero if a stage fails.

Every stage runs on the CPU and on the device. A stage that encodes also runs on the device thread by
thread, to check batch independence. A difference is the largest one, as a share of the largest
number. Training draws its dropout on the device, so what is compared is the gradient without dropout,
and the validation losses from which a whole run starts.
"""

import argparse
import math
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import transformers
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn

import debategraph as dg
from benchmarks.common import table
from debategraph.building.loading import ModelLoader
from debategraph.data.store import graph_thread
from debategraph.devices import best_device, seeded, using_device
from debategraph.errors import DebateGraphError
from debategraph.mining.accurate import AccurateMiner, PairMiner
from debategraph.mining.direction import DirectionModel
from debategraph.mining.miners import LearnedMiner
from debategraph.models.settings import PRESETS
from debategraph.storage.formats import BUNDLED
from debategraph.storage.weights import save_tensors
from debategraph.text.frozen import sentence_vectors
from debategraph.text.quotations import phrase_of
from debategraph.training.graph_task import GraphTask
from debategraph.training.registry import make_objective

# cuDNN runs an LSTM in TF32, which keeps three digits. bf16 and 8-bit integers keep about two.
FLOAT32, REDUCED, ALONE = 2e-3, 0.1, 1e-4
ONE_EPOCH = dg.TrainSettings(epochs=1, validation=0.4)
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
}
AS_DEBERTA_V3 = {
    "relative_attention": True,
    "position_buckets": 16,
    "pos_att_type": ["p2c", "c2p"],
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "pooler_hidden_size": 32,
    "num_labels": 3,
}
Threads = list[dg.Thread]


class Stage(NamedTuple):
    """``run`` gives numbers for some threads; if it ``encodes``, they are rows in the threads' order."""

    name: str
    run: Callable[[Threads], Tensor]
    encodes: bool = True
    tolerance: float = FLOAT32


class Workshop:
    """Tiny random models, and the graphs of the bundled sample. Its methods are the stages."""

    @seeded()
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.bert, self.deberta, self.miner = (str(folder / n) for n in ("bert", "large", "miner"))
        sample = list(dg.read_threads(*sorted((BUNDLED / "sample").glob("*.ndjson"))))
        words = sorted({word for t in sample for c in t.comments for word in phrase_of(c.text)})
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
        tokenizer = transformers.BertTokenizer(vocab={name: i for i, name in enumerate(tokens)})
        sizes = SIZES | {
            "vocab_size": len(tokens),
            "max_position_embeddings": 64,
            "initializer_range": 0.1,
        }
        config = transformers.BertConfig(**sizes)
        large = transformers.DebertaV2ForSequenceClassification(
            transformers.DebertaV2Config(**sizes, **AS_DEBERTA_V3)
        )
        for model, path in ((transformers.BertModel(config), self.bert), (large, self.deberta)):
            model.save_pretrained(path)
            tokenizer.save_pretrained(path)
        self.backbone = dg.BackboneSettings(f"longformer:{self.bert}@2")
        settings = dg.BuildSettings(self.backbone, "rules", span_encoder="lstm-minus")
        dg.build(sample, output=folder / "graphs", settings=settings)
        self.dataset = dg.DebateDataset(folder / "graphs")
        self.threads = list(map(graph_thread, self.dataset))  # with the rules' annotations
        self.train_miner(self.threads, Path(self.miner))

        fast, heads = ModelLoader("full").frozen_miner(self.miner), folder / "accurate"
        get_peft_model(large, LoraConfig(target_modules=["query_proj"])).save_pretrained(heads)
        save_tensors(PairMiner(large.config.hidden_size).state_dict(), heads / "heads.safetensors")
        calibrations = {"links": fast.calibration, "stance": fast.stance_calibration}
        save_tensors(calibrations, heads / "calibration.safetensors")

        for preset in PRESETS:
            dg.train(self.dataset, output=folder / preset, preset=preset, settings=ONE_EPOCH)
        self.labels = dg.LabelSettings("column:score", bins=(5,))
        dg.train(self.dataset, output=folder / "head", labels=self.labels, settings=ONE_EPOCH)

    def stages(self) -> Iterator[Stage]:
        for precision, tolerance in (("full", FLOAT32), ("fast", REDUCED)):
            for name, run in (
                ("`build`", self.build),
                ("The accurate miner", partial(self.build, accurate=True)),
                ("The direction model", self.directions),
            ):
                yield Stage(f"{name}, {precision}", partial(run, precision), tolerance=tolerance)
        yield Stage("Sentence vectors", self.sentences, tolerance=REDUCED)
        for preset in PRESETS:
            yield Stage(f"`embed`, {preset}", partial(self.embed, preset))
            yield Stage(f"Gradients, {preset}", partial(self.gradients, preset), encodes=False)
        for block in ("speaker", "stance"):
            yield Stage(f"`embed`, {block}", partial(self.embed, "default", block=block))
        yield Stage("`embed`, participants", partial(self.embed, "default", level="participant"))
        yield Stage("`predict`", self.predict)
        tuning = dg.TrainSettings(epochs=1, validation=0.4, fine_tune=True)
        for name, run in (
            ("`train`", self.train),
            ("`train`, a head", partial(self.train, labels=self.labels, head="sslcl")),
            ("`train`, the backbone", partial(self.train, settings=tuning)),
            ("`train_miner`", self.train_miner),
        ):
            yield Stage(name, run, encodes=False)

    def build(self, precision: str, threads: Threads, accurate: bool = False) -> Tensor:
        """The stances, and a fast miner's features. A random miner's choices are too close to compare."""
        miner = self.miner
        if accurate:
            fast = ModelLoader(precision).frozen_miner(self.miner)
            heads = self.folder / "accurate"
            miner = LearnedMiner(AccurateMiner(fast, False, precision, self.deberta, heads))
        builder = dg.GraphBuilder(
            backbone=self.miner, miner=miner, precision=precision, scores=(self.deberta,)
        )
        nodes = [graph["comment"] for graph in builder.build_all(threads)]
        stances = torch.cat([node.stance_probabilities for node in nodes]).nan_to_num()
        return stances if accurate else torch.cat([torch.cat([n.x for n in nodes]), stances], dim=1)

    def directions(self, precision: str, threads: Threads) -> Tensor:
        model = DirectionModel(precision, self.deberta, adapter=None)
        found = model([(c.text, "cats are good") for t in threads for c in t.comments])
        return torch.cat([found.probabilities, found.states], dim=1)

    def sentences(self, threads: Threads) -> Tensor:
        return torch.tensor(
            sentence_vectors([c.text for t in threads for c in t.comments], self.bert)
        )

    def embed(self, preset: str, threads: Threads, **options: str) -> Tensor:
        path = self._new("vectors.npy")
        dg.embed(self._graphs(threads), output=path, model=self.folder / preset, **options)
        return torch.tensor(np.load(path))

    def predict(self, threads: Threads) -> Tensor:
        path = self._new("labels.parquet")
        dg.predict(self._graphs(threads), model=self.folder / "head", output=path)
        columns = [c for c in pq.read_table(path).columns if pa.types.is_floating(c.type)]
        return torch.tensor(np.stack(columns, axis=1))

    @seeded()
    def gradients(self, preset: str, threads: Threads) -> Tensor:
        saved = dg.DebateEncoder.from_pretrained(self.folder / preset)
        encoder = dg.DebateEncoder.from_preset(preset, saved.features, dropout=0.0)
        encoder.load_state_dict(saved.state_dict())
        in_loop = [name for name in PRESETS[preset].losses if name != "authors"]
        objectives, graphs = list(map(make_objective, in_loop)), self._graphs(threads)
        task = GraphTask(encoder, objectives, graphs, graphs, ONE_EPOCH).to(best_device())
        for module in task.modules():
            module.train(not isinstance(module, nn.Dropout))
        sum(task(task.training_batches(0)[0]).values()).backward()
        return torch.cat([p.grad.cpu().flatten() for p in task.parameters() if p.grad is not None])

    def train(
        self, threads: Threads, settings: dg.TrainSettings = ONE_EPOCH, **options: Any
    ) -> Tensor:
        model = dg.train(self._graphs(threads), settings=settings, **options)
        return torch.tensor(list(model.epochs[0].validation.values()))

    def train_miner(self, threads: Threads, output: Path | None = None) -> Tensor:
        history = dg.train_miner(
            threads,
            output=output or self._new("miner"),
            settings=dg.MinerSettings(self.backbone),
            training=dg.TrainSettings(epochs=1, batch_size=12, validation=0.4),
            cross_validate=False,
        )
        return torch.tensor(list(history.epochs[0].validation.values()))

    def _graphs(self, threads: Threads) -> dg.DebateDataset:
        return self.dataset.of_threads({thread.id for thread in threads})

    def _new(self, name: str) -> Path:
        return Path(mkdtemp(dir=self.folder), name)


def difference(found: Tensor, expected: Tensor) -> float:
    """Infinite unless the two have one shape, and there is something to compare."""
    if found.shape != expected.shape or not expected.any():
        return math.inf
    return float((found - expected).abs().max() / expected.abs().max())


def check(stage: Stage, threads: Threads, device: str) -> list[object]:
    """A row of the table, which ends with whether the stage passed."""
    results, times = [], []
    try:
        # The first run on a device loads its kernels, so the second is the one that is timed.
        for choice in (device, "cpu", device):
            with using_device(choice):
                started = time.perf_counter()
                results.append(stage.run(threads))
                times.append(time.perf_counter() - started)
        apart = 0.0
        if stage.encodes:
            with using_device(device):
                apart = difference(torch.cat([stage.run([one]) for one in threads]), results[2])
    except Exception:  # the other stages are still worth knowing
        traceback.print_exc()
        return [stage.name, "", "", "", "", "failed"]
    gap = difference(results[2], results[1])
    verdict = "passed" if gap <= stage.tolerance and apart <= ALONE else "failed"
    return [stage.name, f"{gap:.0e}", f"{apart:.0e}" * stage.encodes, *times[1:], verdict]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda, cuda:N, or cpu to try the check")
    device = parser.parse_args().device
    try:
        with using_device(device):
            print(f"PyTorch {torch.__version__}, on {best_device()}")
    except DebateGraphError as error:
        sys.exit(f"Nothing was checked: {error}")
    transformers.logging.disable_progress_bar()
    with TemporaryDirectory() as folder:
        with using_device("cpu"):
            workshop = Workshop(Path(folder))
        rows = [check(stage, workshop.threads, device) for stage in workshop.stages()]
    table(["Stage", "From the CPU's", "From alone", "CPU, s", "Device, s", "Result"], rows)
    if failed := [row[0] for row in rows if row[-1] == "failed"]:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()

"""How far the labels can be trusted, and a paragraph for a paper's methods section."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from debategraph import __version__
from debategraph.formats.settings import ReadSettings
from debategraph.graph.dataset import DebateDataset
from debategraph.legacy.settings import RELEASED
from debategraph.models.encoder import DebateEncoder
from debategraph.reader.settings import BUNDLED_READER
from debategraph.storage import BUNDLED
from debategraph.training.loop import History
from debategraph.training.settings import TrainSettings
from debategraph.weights import fingerprint
from debategraph.wording import many

ACCURACY = BUNDLED / "reader/accuracy.json"
_WHOSE = "Stances, claims and relations are a model's labels, not a person's."
UNMEASURED: str = f"{_WHOSE} How often this miner is wrong was not measured."
_MINERS = {
    BUNDLED_READER: "the bundled reader, a fine-tuned all-MiniLM-L6-v2 (Wang et al. 2020; Reimers and "
    "Gurevych 2019) widened as a Longformer (Beltagy et al. 2020)",
    RELEASED: "the first release's bundled miner",
    "rules": "the rule miner, from cue words and quotations",
    "gold": "the input's own annotations",
}
_WORKS = {
    "Beltagy": "Beltagy, I., Peters, M. E. and Cohan, A. (2020). Longformer: The Long-Document "
    "Transformer. arXiv:2004.05150.",
    "Fey": "Fey, M. and Lenssen, J. E. (2019). Fast Graph Representation Learning with PyTorch "
    "Geometric. arXiv:1903.02428.",
    "Pougué-Biyong": "Pougué-Biyong, J. et al. (2021). DEBAGREEMENT: A comment-reply dataset for "
    "(dis)agreement detection in online debates. NeurIPS Datasets and Benchmarks.",
    "Reimers": "Reimers, N. and Gurevych, I. (2019). Sentence-BERT: Sentence Embeddings using Siamese "
    "BERT-Networks. EMNLP.",
    "Wang": "Wang, W. et al. (2020). MiniLM: Deep Self-Attention Distillation for Task-Agnostic "
    "Compression of Pre-Trained Transformers. NeurIPS.",
}


def miner_name(manifest: Mapping[str, Any]) -> str:
    """In format 1, ``bundled`` named the first release's miner."""
    name: str = manifest["settings"]["miner"]
    return RELEASED if name == BUNDLED_READER and manifest["version"] == 1 else name


def accuracy(dataset: DebateDataset) -> dict[str, Any] | None:
    """The bundled reader's measured accuracy, if that reader mined all of these graphs."""
    measured: dict[str, Any] = json.loads(ACCURACY.read_bytes())
    applies = all(
        miner_name(m) == BUNDLED_READER and m["miner"].startswith(measured["fingerprint"])
        for m in dataset.manifests
    )
    return measured if applies else None


def caution(dataset: DebateDataset) -> str:
    """Whose labels these are and how often they are wrong, for the top of a page."""
    if {miner_name(manifest) for manifest in dataset.manifests} == {"gold"}:
        return "These labels came with the input. Their accuracy was not measured."
    if not (measured := accuracy(dataset)):
        return UNMEASURED
    return (
        f"{_WHOSE} On Reddit replies that it had not seen, it got the stance wrong "
        f"{1 - measured['stance_accuracy']:.0%} of the time, going by crowd workers' labels. For "
        f"which passage answers which, its F1 is {measured['inter_links_f1']:.2f} against another "
        "model's labels, where 1 is perfect."
    )


def methods(
    dataset: DebateDataset,
    read: Mapping[str, Any] | None = None,
    reading: ReadSettings | None = None,
    more: Sequence[str] = (),
) -> str:
    """Markdown: the paragraph, which ends with ``more`` sentences, and the works that it cites."""
    built = sum((Counter(manifest["built"]) for manifest in dataset.manifests), Counter[str]())
    attacks, supports = (built[f"inner_{k}"] + built[f"inter_{k}"] for k in ("attack", "support"))
    sentences = [
        f"We analysed the discussions with debategraph {__version__} (PyTorch {version('torch')}, "
        f"Transformers {version('transformers')}, PyTorch Geometric {version('torch-geometric')}; "
        "Fey and Lenssen 2019).",
        *(_selection(read, reading) if read else ()),
        *dict.fromkeys(map(_mining, dataset.manifests)),
        f"That gave {many(built['claims'], 'claim')}, {many(built['premises'], 'premise')}, "
        f"{many(attacks, 'attack')} and {many(supports, 'support')} in "
        f"{many(built['comments'], 'post or comment', 'posts and comments')} of "
        f"{many(built['graphs'], 'thread')}.",
        _stances(built),
        _accuracy(accuracy(dataset)),
        "Camps were found in each thread from the signed network of its authors' replies, by "
        "belief propagation.",
        *more,
    ]
    if len(dataset) != built["graphs"]:
        sentences.append(f"The analysis used {many(len(dataset), 'thread')}.")
    paragraph = " ".join(sentences)
    works = [f"debategraph {__version__} [software]."]
    works += [work for name, work in _WORKS.items() if f"{name} " in paragraph]
    return f"## Methods\n\n{paragraph}\n\n## Works to cite\n\n" + "".join(f"- {w}\n" for w in works)


def encoder_sentence(
    encoder: DebateEncoder, training: TrainSettings, history: History, start: str | None
) -> str:
    """``start`` names the model that the training went on from."""
    losses = list(dict.fromkeys(name for epoch in history.epochs for name in epoch.train))
    details = {
        "fingerprint": fingerprint(encoder.state_dict(), encoder.settings),
        "losses": losses or None,
        **asdict(training),
        "epoch kept": history.best,
    }
    origin = f"the {start} encoder" if start else "random weights"
    return (
        f"Comment vectors came from an encoder trained on these threads from {origin}, with "
        f"{_listed(details)}."
    )


def _selection(read: Mapping[str, Any], reading: ReadSettings | None) -> list[str]:
    dropped = ", ".join(
        f"{n:,} {reason.replace('_', ' ')}" for reason, n in read["dropped"].items()
    )
    usual, given = asdict(ReadSettings()), asdict(reading or ReadSettings())
    chosen = {name: value for name, value in given.items() if value != usual[name]}
    salted = chosen.pop("anonymise", None)  # a secret
    if "thread_ids" in chosen:
        chosen["thread_ids"] = f"{len(chosen['thread_ids']):,} listed"
    if "sample" in chosen:
        chosen["sample_seed"] = given["sample_seed"]
    return [
        *[f"The input was read with {_listed(chosen)}."] * bool(chosen),
        f"Of {many(read['rows'], 'row')}, {many(read['posts'], 'post')} and "
        f"{many(read['comments'], 'comment')} were kept{dropped and f' (left out: {dropped})'}.",
        *["Authors' names were replaced by keyed hashes."] * bool(salted),
    ]


def _mining(manifest: Mapping[str, Any]) -> str:
    name, settings, features = miner_name(manifest), manifest["settings"], manifest["features"]
    mined = dict(zip(("weights", "threshold"), (manifest.get("miner") or "").split(), strict=False))
    read_by = features.get("fingerprint")
    details = {
        "fingerprint": mined.get("weights"),
        "least confidence": mined.get("threshold", settings["threshold"]),
        "precision": settings.get("precision"),
        "features": features["backbone"]["name"],
        "their fingerprint": None if read_by == mined.get("weights") else read_by,
        "info scores": settings["scores"],
    }
    miner = _MINERS.get(name, f"the model in {name}")
    return f"Claims, premises and their relations came from {miner}, with {_listed(details)}."


def _stances(built: Counter[str]) -> str:
    if not built["disagree"] + built["neutral"] + built["agree"]:
        return "A reply's stance was taken to be that of its relations to its parent."
    return (
        f"Of the replies, {built['disagree']:,} were labelled as disagreeing with their parent, "
        f"{built['neutral']:,} as neutral and {built['agree']:,} as agreeing."
    )


def _accuracy(measured: Mapping[str, Any] | None) -> str:
    if not measured:
        return "The accuracy of these labels was not measured."
    return (
        "On held-out data the reader's stance has an accuracy of {stance_accuracy:.2f} and a macro-F1 "
        "of {stance_macro_f1:.2f} against the crowd's labels of DEBAGREEMENT (Pougué-Biyong et al. "
        "2021). By sentence, against threads labelled by a language model, its F1 is {units_f1:.2f} "
        "for units, {inner_links_f1:.2f} for links within a comment, {inter_links_f1:.2f} for links "
        "between comments and {attacking_replies_f1:.2f} for attacking replies. Those figures are not "
        "of this corpus."
    ).format_map(measured)


def _listed(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} = {' + '.join(map(str, v)) if isinstance(v, list | tuple) else v}"
        for name, v in values.items()
        if v is not None
    )

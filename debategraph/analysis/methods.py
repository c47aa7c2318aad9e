"""How far the labels can be trusted, and a paragraph for a paper's methods section."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from debategraph import __version__
from debategraph._stored.settings import RELEASED
from debategraph.analysis.coverage import coverage
from debategraph.analysis.reliable import least_confidences
from debategraph.data.dataset import DebateDataset
from debategraph.models.encoder import DebateEncoder
from debategraph.stances import no_stance_in_words
from debategraph.storage.formats import BUNDLED
from debategraph.storage.weights import fingerprint
from debategraph.text.settings import BUNDLED_MINER
from debategraph.threads import RELATION_TYPES
from debategraph.training.loop import History
from debategraph.training.settings import TrainSettings
from debategraph.wording import many

ACCURACY = BUNDLED / "reader/accuracy.json"
_WHOSE = "Stances, claims and relations are a model's labels, not a person's."
UNMEASURED: str = f"{_WHOSE} How often this miner is wrong was not measured."
_MINERS = {
    BUNDLED_MINER: "the bundled reader, a fine-tuned all-MiniLM-L6-v2 (Wang et al. 2020; Reimers and "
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
    return RELEASED if name == BUNDLED_MINER and manifest["version"] == 1 else name


def accuracy(dataset: DebateDataset) -> dict[str, Any] | None:
    """The bundled reader's measured accuracy, if that reader mined all of these graphs."""
    measured: dict[str, Any] = json.loads(ACCURACY.read_bytes())
    applies = all(
        miner_name(m) == BUNDLED_MINER and m["miner"].startswith(measured["fingerprint"])
        for m in dataset.manifests
    )
    return measured if applies else None


def caution(dataset: DebateDataset, min_confidence: float | None = None) -> str:
    """Whose labels these are and how often they are wrong, for the top of a page."""
    if {miner_name(manifest) for manifest in dataset.manifests} == {"gold"}:
        return "These labels came with the input. Their accuracy was not measured."
    if not (measured := accuracy(dataset)):
        return UNMEASURED
    text = (
        f"{_WHOSE} On Reddit replies that it had not seen, it got the stance wrong "
        f"{1 - measured['stance_accuracy']:.0%} of the time, going by crowd workers' labels."
    )
    _, least = _least_kept(dataset, min_confidence)
    if links := _links_at(measured, "inter", least):
        text += (
            f" A link between two comments is shown from a confidence of {least:g}. Going by another "
            f"model's labels, {links['precision']:.0%} of those are right, and they are "
            f"{links['recall']:.0%} of the links that there are."
        )
    return text


def methods(
    dataset: DebateDataset,
    totals: Counter[str],
    min_confidence: float | None = None,
    more: Sequence[str] = (),
) -> str:
    """Markdown: the paragraph, which ends with ``more`` sentences, and the works that it cites.

    ``totals`` are those of ``ThreadRows``, added up over the dataset at ``min_confidence``.
    """
    attacks, supports = (totals[f"inner {k}"] + totals[f"inter {k}"] for k in RELATION_TYPES)
    least = _least_kept(dataset, min_confidence)
    sentences = [
        f"We analysed the discussions with debategraph {__version__} (PyTorch {version('torch')}, "
        f"Transformers {version('transformers')}, PyTorch Geometric {version('torch-geometric')}; "
        "Fey and Lenssen 2019).",
        *(sentence for read in dataset.reports for sentence in _reading(read)),
        *dict.fromkeys(map(_mining, dataset.manifests)),
        f"That gave {many(totals['claim'], 'claim')} and {many(totals['premise'], 'premise')} in "
        f"{many(totals['comments'], 'post or comment', 'posts and comments')} of "
        f"{many(totals['threads'], 'thread')}, which are {coverage(dataset)}.",
        f"Relations were counted from a confidence of {least[0]:g} within a comment and {least[1]:g} "
        f"between comments, which left {many(attacks, 'attack')} and {many(supports, 'support')}.",
        _stances(totals),
        _accuracy(accuracy(dataset), least),
        "Camps were found in each thread from the signed network of its authors' replies, by "
        "belief propagation.",
        *more,
    ]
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


def _reading(read: Mapping[str, Any]) -> Iterator[str]:
    """What a report says of the options with which the input was read, and of its rows."""
    selections = read.get("selection", [])
    for selection in selections:
        if options := {name: value for name, value in selection.items() if name != "anonymised"}:
            yield f"The input was read with {_listed(options)}."
    dropped = ", ".join(
        f"{n:,} {reason.replace('_', ' ')}" for reason, n in read["dropped"].items()
    )
    yield (
        f"Of {many(read['rows'], 'row')}, {many(read['posts'], 'post')} and "
        f"{many(read['comments'], 'comment')} were kept{dropped and f' (left out: {dropped})'}."
    )
    if any(selection.get("anonymised") for selection in selections):
        yield "Authors' names were replaced by keyed hashes, also where the text mentions them."


def _least_kept(dataset: DebateDataset, min_confidence: float | None) -> tuple[float, float]:
    """The least confidences that count: of the analysis, or of the build if that left out more."""
    built = max(manifest["settings"]["threshold"] or 0 for manifest in dataset.manifests)
    inner, inter = least_confidences(min_confidence)
    return max(inner, built), max(inter, built)


def _links_at(measured: Mapping[str, Any], kind: str, least: float) -> dict[str, float] | None:
    """The precision and recall of links from this confidence on, between the measured points."""
    curve = measured[f"{kind}_links"]
    if least > curve["confidence"][-1]:
        return None
    return {
        name: float(np.interp(least, curve["confidence"], curve[name]))
        for name in ("precision", "recall")
    }


def _mining(manifest: Mapping[str, Any]) -> str:
    name, settings, features = miner_name(manifest), manifest["settings"], manifest["features"]
    mined = dict(zip(("weights", "threshold"), (manifest.get("miner") or "").split(), strict=False))
    read_by = features.get("fingerprint")
    details = {
        "fingerprint": mined.get("weights"),
        "least confidence in the graphs": mined.get("threshold", settings["threshold"]),
        "precision": settings.get("precision"),
        "features": _without_folders(features["backbone"]["name"]),
        "their fingerprint": None if read_by == mined.get("weights") else read_by,
        "info scores": list(map(_without_folders, settings["scores"])),
    }
    miner = _MINERS.get(name, f"the model {_without_folders(name)}")
    return f"Claims, premises and their relations came from {miner}, with {_listed(details)}."


def _without_folders(model: str) -> str:
    """A hub's ``owner/name`` as it is, and a path by its last part, since the rest is private."""
    if re.fullmatch(r"(longformer:)?\w[\w.-]*/[\w.@-]+", model):
        return model
    return PureWindowsPath(model).name  # which splits at both kinds of slash


def _stances(totals: Counter[str]) -> str:
    text = (
        f"Of the replies, {totals['disagree']:,} were labelled as disagreeing with their parent, "
        f"{totals['neutral']:,} as neutral and {totals['agree']:,} as agreeing."
    )
    if totals["inferred"]:
        text += f" The stance of {totals['inferred']:,} was taken to be that of their relations."
    if withheld := no_stance_in_words(totals):
        text += f" Other replies were given no stance: {withheld}."
    return text


def _accuracy(measured: Mapping[str, Any] | None, least: tuple[float, float]) -> str:
    if not measured:
        return "The accuracy of these labels was not measured."
    text = (
        "On held-out data the reader's stance has an accuracy of {stance_accuracy:.2f} and a macro-F1 "
        "of {stance_macro_f1:.2f} against the crowd's labels of DEBAGREEMENT (Pougué-Biyong et al. "
        "2021). By sentence, against threads labelled by a language model, its F1 is {units_f1:.2f} "
        "for units."
    ).format_map(measured)
    places = {"inner": "within a comment", "inter": "between comments"}
    for (kind, place), confidence in zip(places.items(), least, strict=True):
        if links := _links_at(measured, kind, confidence):
            text += (
                f" Its links {place}, from a confidence of {confidence:g}, have a precision of "
                f"{links['precision']:.2f} and a recall of {links['recall']:.2f}."
            )
        else:
            text += f" Too few of its links {place} reach {confidence:g} to measure them."
    return f"{text} Those figures are not of this corpus."


def _listed(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} = {' + '.join(map(str, v)) if isinstance(v, list | tuple) else v}"
        for name, v in values.items()
        if v is not None
    )

"""How the findings were made and how often they are wrong: for a paper, and for the top of a page."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from debategraph import __version__
from debategraph.data.coverage import coverage
from debategraph.data.store import GraphStore
from debategraph.ingestion.report import in_words
from debategraph.mining.settings import ACCURATE_FOLDER, miner_folder
from debategraph.stances import no_stance_in_words
from debategraph.studies.settings import least_confidences
from debategraph.text.settings import BUNDLED_MINER
from debategraph.wording import many

_FAST = (
    "a fine-tuned all-MiniLM-L6-v2 (Wang et al. 2020; Reimers and Gurevych 2019) widened as a "
    "Longformer (Beltagy et al. 2020)"
)
_LARGE = "a fine-tuned DeBERTa-v3-base (He et al. 2021) that reads each reply with its parent"
_MINERS = {
    "bundled": f"the bundled miner, {_FAST}",
    "accurate": f"the accurate miner, which averages {_FAST} and {_LARGE}",
    "cascade": f"the cascade miner: {_FAST}, averaged where it was unsure with {_LARGE}",
    "bundled-1": "an earlier bundled miner (bundled-1)",
    "rules": "the rule miner, from cue words and quotations",
    "gold": "the input's own annotations",
}
# By the first author's name. A work is listed if the paragraph has that name.
_WORKS = {
    "Beltagy": "Beltagy, I., Peters, M. E. and Cohan, A. (2020). Longformer: The Long-Document "
    "Transformer. arXiv:2004.05150.",
    "Fey": "Fey, M. and Lenssen, J. E. (2019). Fast Graph Representation Learning with PyTorch "
    "Geometric. arXiv:1903.02428.",
    "He et al.": "He, P., Gao, J. and Chen, W. (2021). DeBERTaV3: Improving DeBERTa using "
    "ELECTRA-Style Pre-Training with Gradient-Disentangled Embedding Sharing. arXiv:2111.09543.",
    "Pougué-Biyong": "Pougué-Biyong, J. et al. (2021). DEBAGREEMENT: A comment-reply dataset for "
    "(dis)agreement detection in online debates. NeurIPS Datasets and Benchmarks.",
    "Reimers": "Reimers, N. and Gurevych, I. (2019). Sentence-BERT: Sentence Embeddings using Siamese "
    "BERT-Networks. EMNLP.",
    "Wang": "Wang, W. et al. (2020). MiniLM: Deep Self-Attention Distillation for Task-Agnostic "
    "Compression of Pre-Trained Transformers. NeurIPS.",
}
WORKS_HEADING = "\n\n## Works to cite\n\n"


def methods(
    graphs: GraphStore,
    totals: Counter[str],
    min_confidence: float | None = None,
    more: Sequence[str] = (),
) -> str:
    """The methods paragraph and its works, as Markdown. It ends with the sentences in ``more``.

    ``totals`` are those of ``Analysis``, added up over the graphs at ``min_confidence``.
    """
    sentences = [
        f"We analysed the discussions with debategraph {__version__} (PyTorch {version('torch')}, "
        f"Transformers {version('transformers')}, PyTorch Geometric {version('torch-geometric')}; "
        "Fey and Lenssen 2019)."
    ]
    for report in graphs.reports:
        sentences += _reading(report)
    sentences += dict.fromkeys(map(_mining, graphs.manifests))
    if graphs.stance_tables:
        sentences.append(
            f"The replies' stances came from {_stance_source(graphs)} [say what made it]. A mined "
            "relation from a reply to its parent took the type of that stance, and was removed if "
            "the reply was neutral."
        )
    attacks = totals["inner Attack"] + totals["inter Attack"]
    supports = totals["inner Support"] + totals["inter Support"]
    least_inner, least_inter = _counted_from(graphs, min_confidence)
    sentences += [
        f"That gave {many(totals['claim'], 'claim')} and {many(totals['premise'], 'premise')} in "
        f"{many(totals['comments'], 'post or comment', 'posts and comments')} of "
        f"{many(totals['threads'], 'thread')}, which are {coverage(graphs)}.",
        f"Relations were counted from a confidence of {least_inner:g} within a comment and "
        f"{least_inter:g} between comments, which left {many(attacks, 'attack')} and "
        f"{many(supports, 'support')}.",
        _stances(totals),
        _accuracy(graphs, min_confidence),
        "Camps were found in each thread from the signed network of its authors' replies, by "
        "belief propagation.",
        *more,
    ]
    paragraph = " ".join(sentences)
    works = [f"debategraph {__version__} [software]."]
    works += [work for name, work in _WORKS.items() if f"{name} " in paragraph]
    return f"## Methods\n\n{paragraph}{WORKS_HEADING}" + "".join(f"- {w}\n" for w in works)


def _reading(report: Mapping[str, Any]) -> Iterator[str]:
    """The options with which the input was read, and what became of its rows. It names no file."""
    selections = report.get("selection", [])
    for selection in selections:
        options = {name: value for name, value in selection.items() if name != "anonymised"}
        if options:
            yield f"The input was read with {listed(options)}."
    kept = (
        f"Of {many(report['rows'], 'row')}, {many(report['posts'], 'post')} and "
        f"{many(report['comments'], 'comment')} were kept"
    )
    dropped = [f"{count:,} {words}" for count, words in in_words(report["dropped"])]
    yield f"{kept} (left out: {'; '.join(dropped)})." if dropped else f"{kept}."
    if any(selection.get("anonymised") for selection in selections):
        yield "Authors' names were replaced by keyed hashes, also where the text mentions them."


def _mining(manifest: Mapping[str, Any]) -> str:
    settings = manifest["settings"]
    features = manifest["features"]
    # A trained miner is recorded as "FINGERPRINT THRESHOLD DECODING", or by its fingerprint alone.
    recorded = (manifest["miner"] or "").split()
    fingerprint = recorded[0] if recorded else None
    threshold = recorded[1] if len(recorded) > 1 else settings["threshold"]
    details = {
        "fingerprint": fingerprint,
        "least confidence in the graphs": threshold,
        "precision": settings["precision"],
        "features": _without_folders(features["backbone"]["name"]),
    }
    if features["fingerprint"] != fingerprint:
        details["their fingerprint"] = features["fingerprint"]
    details["info scores"] = [_without_folders(name) for name in settings["scores"]]
    miner = _MINERS.get(settings["miner"], f"the model {_without_folders(settings['miner'])}")
    return f"Claims, premises and their relations came from {miner}, with {listed(details)}."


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
    no_stance = no_stance_in_words(totals)
    if no_stance:
        text += f" Other replies were given no stance: {no_stance}."
    return text


def listed(values: Mapping[str, Any]) -> str:
    """Such as "sample seed = 0, keywords = bus + tram", without the values that are None."""
    items = []
    for name, value in values.items():
        if isinstance(value, list | tuple):
            value = " + ".join(map(str, value))
        if value is not None:
            items.append(f"{name.replace('_', ' ')} = {value}")
    return ", ".join(items)


ACCURACY = {
    BUNDLED_MINER: miner_folder(BUNDLED_MINER) / "accuracy.json",
    "accurate": ACCURATE_FOLDER / "accuracy.json",
    "cascade": ACCURATE_FOLDER / "accuracy-cascade.json",
}
_WHOSE = "Stances, claims and relations are a model's labels, not a person's."
_CAMPS = "Camps are estimated from who agrees and disagrees with whom, and are no record of anyone's views."
WRONG_CAMP = 0.18  # with the bundled miner, on held-out threads (benchmarks.analysis --only named)


def camp_caution(graphs: GraphStore) -> str:
    """How often a person is put in the wrong camp, for where a page shows camps."""
    is_bundled = graphs.manifests[0]["settings"]["miner"] == BUNDLED_MINER
    if not (is_bundled and _measured(graphs)):
        return f"{_CAMPS} How often they are wrong with these stances was not measured."
    return (
        f"{_CAMPS} On a debate forum, {WRONG_CAMP:.0%} of the people put with or against the post "
        "were in the wrong camp, going by crowd workers' labels."
    )


def caution(graphs: GraphStore, min_confidence: float | None = None) -> str:
    """Whose labels these are and how often they are wrong, for the top of a page."""
    if graphs.stance_tables:
        return (
            f"The stances came from {_stance_source(graphs)}, and links between comments follow "
            "them. How often they are wrong was not measured."
        )
    if all(manifest["settings"]["miner"] == "gold" for manifest in graphs.manifests):
        return "These labels came with the input. Their accuracy was not measured."
    measured = _measured(graphs)
    if not measured:
        return f"{_WHOSE} How often this miner is wrong was not measured."
    text = (
        f"{_WHOSE} On Reddit replies that it had not seen, it got the stance wrong "
        f"{1 - measured['stance_accuracy']:.0%} of the time, going by crowd workers' labels."
    )
    _, least = _counted_from(graphs, min_confidence)
    links = _precision_and_recall(measured["inter_links"], least)
    if links:
        precision, recall = links
        text += (
            f" A link between two comments is counted from a confidence of {least:g}. Going by another "
            f"model's labels, {precision:.0%} of those are right, and they are {recall:.0%} of the "
            "links that there are."
        )
    _, stored = _counted_from(graphs, 0)
    with_guesses = _precision_and_recall(measured["inter_links"], stored)
    if with_guesses and stored < least:
        text += f" Less sure links are guesses: with them, {with_guesses[0]:.0%} are right."
    return text


def _accuracy(graphs: GraphStore, min_confidence: float | None) -> str:
    """The same for a methods paragraph."""
    measured = _measured(graphs)
    if not measured:
        return "The accuracy of these labels was not measured."
    least_inner, least_inter = _counted_from(graphs, min_confidence)
    if graphs.stance_tables:  # which also change the links between comments
        return (
            "The accuracy of the stances and of the links between comments was not measured. On "
            "held-out threads labelled by a language model, the miner's F1 by sentence is "
            f"{measured['units_f1']:.2f} for units."
        ) + _links_sentence("within a comment", measured["inner_links"], least_inner)
    text = (
        "On held-out data the miner's stance has an accuracy of {stance_accuracy:.2f} and a macro-F1 "
        "of {stance_macro_f1:.2f} against the crowd's labels of DEBAGREEMENT (Pougué-Biyong et al. "
        "2021). By sentence, against threads labelled by a language model, its F1 is {units_f1:.2f} "
        "for units."
    ).format_map(measured)
    text += _links_sentence("within a comment", measured["inner_links"], least_inner)
    text += _links_sentence("between comments", measured["inter_links"], least_inter)
    return f"{text} Those figures are not of this corpus."


def _stance_source(graphs: GraphStore) -> str:
    """Words for the tables that gave the stances, such as "a table (fingerprint 1f0c9a)"."""
    marks = list(dict.fromkeys(table["fingerprint"] for table in graphs.stance_tables))
    if len(marks) == 1:
        source = f"a table (fingerprint {marks[0]})"
    else:
        source = f"{len(marks)} tables (fingerprints {', '.join(marks)})"
    if all("stances" in manifest for manifest in graphs.manifests):
        return source
    return f"{source} in some threads and from the miner in the others"


def _counted_from(graphs: GraphStore, min_confidence: float | None) -> tuple[float, float]:
    """The :func:`least_confidences` of the analysis, or the build's threshold if that is higher."""
    built = max(manifest["settings"]["threshold"] or 0 for manifest in graphs.manifests)
    inner, inter = least_confidences(min_confidence)
    return max(inner, built), max(inter, built)


def _measured(graphs: GraphStore) -> dict[str, Any] | None:
    """A bundled miner's measured accuracy, if those very weights mined all of these graphs."""
    names = {manifest["settings"]["miner"] for manifest in graphs.manifests}
    if len(names) > 1 or not names <= ACCURACY.keys():
        return None
    measured = json.loads(ACCURACY[names.pop()].read_bytes())
    marks = (manifest["miner"] for manifest in graphs.manifests)
    return measured if all(mark.startswith(measured["fingerprint"]) for mark in marks) else None


def _links_sentence(where: str, curve: dict[str, list[float]], least: float) -> str:
    links = _precision_and_recall(curve, least)
    if not links:
        return f" Too few of its links {where} reach {least:g} to measure them."
    precision, recall = links
    return (
        f" Its links {where}, from a confidence of {least:g}, have a precision of {precision:.2f} "
        f"and a recall of {recall:.2f}."
    )


def _precision_and_recall(
    curve: dict[str, list[float]], least: float
) -> tuple[float, float] | None:
    """Of the links from this confidence on, between the measured points; None beyond the last."""
    if least > curve["confidence"][-1]:
        return None
    precision = np.interp(least, curve["confidence"], curve["precision"])
    recall = np.interp(least, curve["confidence"], curve["recall"])
    return float(precision), float(recall)

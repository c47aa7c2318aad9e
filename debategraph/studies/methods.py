"""A paragraph for a paper's methods section, with the works that it cites."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any

from debategraph import __version__
from debategraph.data.coverage import coverage
from debategraph.data.store import GraphStore
from debategraph.ingestion.report import in_words
from debategraph.stances import no_stance_in_words
from debategraph.studies.audit import wording as audit_wording
from debategraph.studies.reliable import accuracy_sentences, counted_from, stance_source
from debategraph.threads import STANCES
from debategraph.wording import excerpt, many

if TYPE_CHECKING:
    from debategraph.studies.audit.scoring import Audit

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
_CITE = "\n\n## Works to cite\n\n"
_AUDITED = "To correct for the errors of those stances"
_AUDIT_WORK = (
    "- Angelopoulos, A. N., Bates, S., Fannjiang, C., Jordan, M. I. and Zrnic, T. (2023). "
    "Prediction-Powered Inference. arXiv:2301.09633.\n"
)


def methods(
    graphs: GraphStore,
    totals: Counter[str],
    min_confidence: float | None = None,
    more: Sequence[str] = (),
) -> str:
    """The paragraph and its works, as Markdown. It ends with the sentences in ``more``.

    ``totals`` are those of ``ThreadRows``, added up over the graphs at ``min_confidence``.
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
            f"The replies' stances came from {stance_source(graphs)} [say what made it]. A mined "
            "relation from a reply to its parent took the type of that stance, and was removed if "
            "the reply was neutral."
        )
    attacks = totals["inner Attack"] + totals["inter Attack"]
    supports = totals["inner Support"] + totals["inter Support"]
    least_inner, least_inter = counted_from(graphs, min_confidence)
    sentences += [
        f"That gave {many(totals['claim'], 'claim')} and {many(totals['premise'], 'premise')} in "
        f"{many(totals['comments'], 'post or comment', 'posts and comments')} of "
        f"{many(totals['threads'], 'thread')}, which are {coverage(graphs)}.",
        f"Relations were counted from a confidence of {least_inner:g} within a comment and "
        f"{least_inter:g} between comments, which left {many(attacks, 'attack')} and "
        f"{many(supports, 'support')}.",
        _stances(totals),
        accuracy_sentences(graphs, min_confidence),
        "Camps were found in each thread from the signed network of its authors' replies, by "
        "belief propagation.",
        *more,
    ]
    paragraph = " ".join(sentences)
    works = [f"debategraph {__version__} [software]."]
    works += [work for name, work in _WORKS.items() if f"{name} " in paragraph]
    return f"## Methods\n\n{paragraph}{_CITE}" + "".join(f"- {w}\n" for w in works)


def with_audit(markdown: str, audit: "Audit") -> str:
    """What :func:`methods` gave, with a paragraph on the audit in place of any earlier one."""
    text, _, works = markdown.partition(_CITE)
    text = text.partition(f"\n\n{_AUDITED}")[0]
    paragraph = " ".join(_audit_sentences(audit))
    paragraph = re.sub(r"[\\`*_<\[]", r"\\\g<0>", paragraph)  # a group's name may hold Markdown
    return f"{text}\n\n{paragraph}{_CITE}{works.removesuffix(_AUDIT_WORK)}{_AUDIT_WORK}"


def _audit_sentences(audit: "Audit") -> Iterator[str]:
    figures = audit_wording.cells(audit)
    design = "simple random sample"
    if audit.drawn_by:
        design = f"random sample, stratified by {audit.drawn_by.partition(':')[0]},"
    yield (
        f"{_AUDITED}, a {design} of {audit.labelled:,} of the "
        f"{many(audit.population, 'reply', 'replies')} was labelled. Against those labels the stances "
        f"had an accuracy of {figures['accuracy', None]} and a kappa of {figures['kappa', None]}, with "
        "95% intervals in brackets."
    )
    shares = ", ".join(f"{stance} {figures['corrected', stance]}" for stance in STANCES)
    yield (
        "Corrected by prediction-powered inference (Angelopoulos et al. 2023), the shares among "
        f"these replies were: {shares}."
    )
    if comparison := audit.comparison:
        groups = [
            f"{excerpt(row['group'], 80)}: {audit_wording.figure(row, '.1%')} "
            f"in {many(row['threads'], 'thread')}"
            for row in audit_wording.group_rows(comparison, audit.stance)
            if row["count"]
        ]
        by = comparison.by.partition(":")[0]
        yield f"By {by}, the corrected share of “{audit.stance}” was, for {'; for '.join(groups)}."
        for row in audit_wording.shown_differences(comparison):
            yield (
                f"The difference between “{excerpt(row['group'], 80)}” and "
                f"“{excerpt(row['other'], 80)}” was {audit_wording.points(row)} percentage points."
            )
        yield audit_wording.verdict(comparison)
        yield "Variances came from a jackknife over threads, with Satterthwaite's degrees of freedom."
        yield audit_wording.scope(audit, comparison)
    for warning in audit.warnings:
        yield f"Caution: {warning}."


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

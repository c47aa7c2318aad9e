"""An audit's result in words and in tables of text: for the terminal, the report and a paper."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from debategraph.threads import STANCES
from debategraph.wording import excerpt, many

if TYPE_CHECKING:
    from debategraph.studies.audit.scoring import Audit, Comparison

SHOWN_PAIRS = 10
FEW_THREADS = 10
OPENING = "To correct for the errors of those stances"
Row = dict[str, Any]


def figure(row: Row, spec: str) -> str:
    if row["value"] is None:
        return "no case"
    if row["low"] is None:
        return f"{row['value']:{spec}}"
    return f"{row['value']:{spec}} ({row['low']:{spec}} to {row['high']:{spec}})"


def points(row: Row) -> str:
    """A difference between shares, in percentage points."""
    scaled = {key: row[key] and 100 * row[key] for key in ("value", "low", "high")}
    return figure(scaled, "+.1f")


def cells(audit: "Audit") -> dict[tuple[str, str | None], str]:
    """The figures of the whole corpus, by their measure or method and their stance."""
    measures = {(r["measure"], r["stance"]): figure(r, ".2f") for r in audit.agreement.to_pylist()}
    shares = {(r["method"], r["stance"]): figure(r, ".1%") for r in audit.shares.to_pylist()}
    return measures | shares


def stance_table(audit: "Audit", corner: str, *names: str) -> list[list[str]]:
    figures = cells(audit)
    table = [[corner, *names]]
    for stance in STANCES:
        table.append([stance] + [figures[name, stance] for name in names])
    return table


def group_rows(comparison: "Comparison", stance: str) -> list[Row]:
    return [row for row in comparison.groups.to_pylist() if row["stance"] == stance]


def group_table(comparison: "Comparison", stance: str) -> list[list[str]]:
    corner = f"{stance}, by {comparison.by.partition(':')[0]}"
    table = [[corner, "threads", "replies", "labels", "accuracy", "model", "corrected"]]
    for row in group_rows(comparison, stance):
        counts = [f"{row[key]:,}" for key in ("threads", "replies", "count")]
        accuracy, corrected = "", "no label"
        if row["count"]:
            accuracy, corrected = f"{row['accuracy']:.2f}", figure(row, ".1%")
        if row["count"] and row["low"] is None:
            corrected += " (labels from one thread)"
        table.append(
            [excerpt(row["group"], 40), *counts, accuracy, f"{row['model']:.1%}", corrected]
        )
    return table


def shown_differences(comparison: "Comparison") -> list[Row]:
    """Those with an interval if they are few, and otherwise the largest of those that differ."""
    rows = _measured(comparison)
    if len(rows) <= SHOWN_PAIRS:
        return rows
    differing = [row for row in rows if row["differs"]]
    return sorted(differing, key=lambda row: -abs(row["value"]))[:SHOWN_PAIRS]


def difference_table(comparison: "Comparison") -> list[list[str]]:
    """Empty if no difference is shown."""
    table = []
    for row in shown_differences(comparison):
        pair = f"[{excerpt(row['group'], 40)}] minus [{excerpt(row['other'], 40)}]"
        finding = "no clear difference"
        if row["differs"]:
            finding = "higher" if row["value"] > 0 else "lower"
        table.append([pair, f"{100 * row['model']:+.1f}", points(row), finding])
    return [["difference, in points", "model", "corrected", ""], *table] if table else []


def verdict(comparison: "Comparison") -> str:
    rows = _measured(comparison)
    if not rows:
        return "No comparison can be made: that needs two groups, each with labels in two threads."
    differing = sum(row["differs"] for row in rows)
    if len(rows) == 1:
        return f"The interval of the difference {'leaves out' if differing else 'includes'} 0."
    text = (
        f"A difference is clear for {differing or 'none'} of the {len(rows):,} pairs of groups; the "
        "intervals hold for all pairs together (Bonferroni)."
    )
    if differing > SHOWN_PAIRS:
        text += f" The {SHOWN_PAIRS} largest are given."
    return text


def scope(audit: "Audit", comparison: "Comparison") -> str:
    """What the intervals of groups generalise to."""
    text = (
        "The intervals of groups and differences allow for the model's errors and for replies being "
        "clustered in threads. They generalise to further threads like these, which are "
        f"{audit.coverage}. They take the labels as true, and show no cause."
    )
    threads = [row["threads"] for row in group_rows(comparison, audit.stance)]
    if few := sum(count < FEW_THREADS for count in threads):
        text += (
            f" With under {FEW_THREADS} threads in {few} of {many(len(threads), 'group')}, only a "
            "large difference can show."
        )
    return text


def plan(audit: "Audit") -> list[str]:
    """How many more labels the wanted width takes. Empty if none is wanted."""
    if not audit.width:
        return []
    lines = [
        f"An interval that is {100 * audit.width:g} points wide (±{50 * audit.width:g}):",
        f"  for the share of replies that {_verb(audit.stance)}, {_takes(audit.more_labels or 0)}",
    ]
    rows = _measured(audit.comparison) if audit.comparison else []
    needs = [row["more_labels"] for row in rows if row["more_labels"] is not None]
    limits = [row["least_width"] for row in rows if row["more_labels"] is None]

    def pairs(count: int) -> str:
        return "the difference" if len(rows) == 1 else f"{count:,} of the {len(rows):,} differences"

    if needs:
        lines.append(f"  for {pairs(len(needs))}, {_takes(max(needs))}")
    if limits:
        or_more = " or more" if len(limits) > 1 else ""
        lines.append(
            f"  for {pairs(len(limits))}, no number of labels is enough, because the threads are the "
            f"limit: labelling every reply would leave about {100 * min(limits):.0f} points{or_more}. Add "
            "threads, or compare fewer groups"
        )
    return lines


def methods_sentences(audit: "Audit") -> Iterator[str]:
    """The paragraph for a paper. It begins with ``OPENING``."""
    figures = cells(audit)
    design = "simple random sample"
    if audit.drawn_by:
        design = f"random sample, stratified by {audit.drawn_by.partition(':')[0]},"
    yield (
        f"{OPENING}, a {design} of {audit.labelled:,} of the "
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
            f"{excerpt(row['group'], 80)}: {figure(row, '.1%')} in {many(row['threads'], 'thread')}"
            for row in group_rows(comparison, audit.stance)
            if row["count"]
        ]
        by = comparison.by.partition(":")[0]
        yield f"By {by}, the corrected share of “{audit.stance}” was, for {'; for '.join(groups)}."
        for row in shown_differences(comparison):
            yield (
                f"The difference between “{excerpt(row['group'], 80)}” and "
                f"“{excerpt(row['other'], 80)}” was {points(row)} percentage points."
            )
        yield verdict(comparison)
        yield "Variances came from a jackknife over threads, with Satterthwaite's degrees of freedom."
        yield scope(audit, comparison)
    for warning in audit.warnings:
        yield f"Caution: {warning}."


def _verb(stance: str) -> str:
    return "are neutral" if stance == "neutral" else stance


def _takes(more: int) -> str:
    return f"takes about {many(more, 'more label')}" if more else "is reached already"


def _measured(comparison: "Comparison") -> list[Row]:
    return [row for row in comparison.differences.to_pylist() if row["low"] is not None]

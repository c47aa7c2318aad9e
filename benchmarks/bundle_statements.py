"""Fit the probe that tells a proposition from a bare subject, a request or an open question."""

import random
import re
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression

from benchmarks.common import arguments
from benchmarks.direction_data import training_examples
from debategraph.storage.weights import save_tensors
from debategraph.studies.positions.positions import STATEMENT_PROBE, statement_states

# A statement's subject, its verb and the rest.
PARTS = re.compile(
    r"(?!(?:Should|Is|Are|Do|Does|Can|Will|It|There|We|They|This|If|I|You)\b)([^,:.]+?) "
    r"(should|is|are|must|will|has|have|can|does|do|was|would) (.+?)\.?"
)
ORDER = re.compile(r"(?i)(?:we should|should we) (?!not|be )(.+?)[.?]?")
# Model-written. {a} and {b} are subjects, {verb} and {rest} end a statement about {a}, and
# {order} is something to do.
NO_SIDE = """
    {a} and {b}|{a} vs {b}|{a} or {b}|{a} debate|{a} policy|{a} laws|{a} reform|{a} in schools
    the ethics of {a}|the effects of {a} on {b}|the case of {a}|the need for {a}|the future of {a}
    pros and cons of {a}|{a}: for or against|{a}, good or bad|{a} is good or bad|{a} yes or no
    opinions on {a}|your thoughts about {a}|arguments for and against {a}|attitudes towards {a}
    tell me about {a}|discuss {a}|explain {a}|compare {a} with {b}|find views on {a}|about {a}
    list the arguments about {a}|let's talk about {a}|what people think of {a}|what about {a}
    I want to know about {a}|I wonder why {a} {verb} {rest}|tell me why {a} {verb} {rest}
    why {verb} {a} {rest}|how {verb} {a} {rest}|when {verb} {a} {rest}|who {verb} {rest}
    what {verb} {rest}|which {verb} {rest}|what is {a}|how does {a} work|what causes {a}
    who benefits from {a}|to what extent {verb} {a} {rest}|why {a} {verb} {rest}|how to {order}
    reasons why {a} {verb} {rest}|those who {order}|the right to {order}|ways to {order}
    {a} that {verb} {rest}|banning {a}|legalizing {a}|regulation of {a}|where do you stand on {a}
"""
A_SIDE = """
    {order}|let's {order}|do we need {a}|can we {order}|{a} exists|{a} works|{a} matters|{a} sucks
    I support {a}|I oppose {a}|we need {a}|ban {a}|legalize {a}|{a} causes {b}|{a} beats {b}
    what we need is {a}|when we {order}, {a} {verb} {rest}|those who {order} are wrong
    {a} or {b} {verb} {rest}|I think that {a} {verb} {rest}|that {a} {verb} {rest}|{a} failed
    how we {order} is our own business|will {a} harm {b}|do you support {a}|{a} kill people
    raise {a}|cut {a}|allow {a}|abolish {a}|tax {a}|stop {a}|keep {a}|fund {a}|end {a}|limit {a}
"""


def examples(data: Path) -> tuple[list[str], list[str]]:
    """Texts that take a side, and texts that take none, made from the direction model's data."""
    rng = random.Random(0)
    found = [example for example in training_examples(data) if example.source != "pairs"]
    propositions = sorted({example.proposition for example in found})
    claims = sorted({e.text for e in found if e.source == "debatepedia" and len(e.text) < 50})
    parts = [match.groups() for text in propositions + claims if (match := PARTS.fullmatch(text))]
    orders = [match[1] for text in propositions if (match := ORDER.fullmatch(text))]
    subjects = sorted({subject for subject, _, _ in parts})
    short = [part for part in parts if len(part[0].split()) <= 3]

    def filled(patterns: str, times: int) -> list[str]:
        texts = []
        for pattern in re.split(r"\||\n +", patterns.strip()) * times:
            (a, verb, rest), (b, _, _) = rng.sample(short, 2)
            texts.append(pattern.format(a=a, b=b, verb=verb, rest=rest, order=rng.choice(orders)))
        return texts

    stated = rng.sample(propositions, 600) + rng.sample(claims, 700) + filled(A_SIDE, 15)
    return stated, rng.sample(subjects, 800) + filled(NO_SIDE, 15)


def main() -> None:
    args = arguments(__doc__, output=STATEMENT_PROBE)
    stated, others = examples(args.data)
    labels = [True] * len(stated) + [False] * len(others)
    probe = LogisticRegression(C=0.05, max_iter=1000).fit(statement_states(stated + others), labels)
    weights = {"weight": probe.coef_[0], "bias": probe.intercept_}
    save_tensors({name: torch.tensor(x).float() for name, x in weights.items()}, args.output)


if __name__ == "__main__":
    main()

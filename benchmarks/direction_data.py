"""What the direction model learns from, and the subjects that are kept from it."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, groupby
from pathlib import Path

import debategraph as dg
from benchmarks.data import csv_rows, digest
from debategraph.text.turns import turns_of

# No proposition on these is trained on: six topics of 4forums, and the targets of MT-CSD.
LEFT_OUT = re.compile(
    r"\bgod\b|atheis|religio|climate|warming|carbon|kyoto|emission|cap.and.trade|death penalty"
    r"|capital punish|executi|health.?care|health insur|single.payer|medicare|\bnhs\b|obamacare"
    r"|communis|capitalis|socialis|marijuana|cannabis|drug|bitcoin|crypto|tesla|spacex|biden|trump",
    re.IGNORECASE,
)
OPPOSITE = {"pro": "con", "con": "pro", "neither": "neither"}
COUNTS = {"perspectrum": 5000, "debatepedia": 5000, "argkp": 2500, "iam": 2000, "neither": 1500}
POSTS_A_SIDE, MOST_BY_ONE_AUTHOR, CLAIM_PAIRS = 550, 40, 550
MOST_WORDS = 60  # of the sentences that stand for a post
NEGATED = 0.4  # the share of propositions that are turned round, where a rule can do that


@dataclass(frozen=True)
class Topic:
    """Of 4forums: the words that mark a sentence on it, and propositions for its two sides."""

    words: str
    pro: tuple[str, ...]
    con: tuple[str, ...]


TOPICS = {
    "abortion": Topic(
        r"abort|pro.?(?:life|choice)|anti.?choice|unborn|her (?:own )?body|murder|roe\b",
        ("Abortion should be legal.", "Women have a right to abortion.", "I am pro-choice."),
        ("Abortion should be banned.", "Abortion is morally wrong.", "I am against abortion."),
    ),
    "evolution": Topic(
        r"evol|creation|darwin|intelligent design|genesis|\byecs?\b|common (?:descent|ancest)",
        ("Evolution is true.", "Humans evolved from other animals.", "Creationism is wrong."),
        ("Evolution is false.", "Species did not evolve.", "Creationism is right."),
    ),
    "gay marriage": Topic(
        r"\bgays?\b.*marr|marr.*\bgays?\b|homosex|homophob|same.sex|\bssm\b|bigot|equal rights",
        (
            "Gay marriage should be legal.",
            "Same-sex couples should be allowed to marry.",
            "I support gay marriage.",
        ),
        (
            "Gay marriage should be banned.",
            "Marriage is only for a man and a woman.",
            "Same-sex marriage is wrong.",
        ),
    ),
    "gun control": Topic(
        r"\bguns?\b|firearm|handgun|\bnra\b|(?:second|2nd) amendment|bear arms|disarm",
        (
            "Guns should be controlled more strictly.",
            "We need tougher gun laws.",
            "Handguns should be banned.",
        ),
        (
            "People should be free to own guns.",
            "Gun control is a bad idea.",
            "I support gun rights.",
        ),
    ),
}


@dataclass(frozen=True)
class Example:
    """``label`` is pro, con or neither. From the source ``posts``, it is only the author's side."""

    source: str
    text: str
    proposition: str
    label: str


def training_examples(data: Path) -> list[Example]:
    """All of them, the same at every call."""
    rng = random.Random(0)
    claims = []
    for source, rows in groupby(clean_claims(data, "train"), lambda example: example.source):
        allowed = [example for example in rows if not LEFT_OUT.search(example.proposition)]
        claims += _evenly(allowed, COUNTS[source], rng)
    claims = [_negated(example) if rng.random() < NEGATED else example for example in claims]
    examples = [*claims, *_model_written(), *_posts(data, rng)]
    return examples + _other_subjects(examples, rng) + _claim_pairs(data, rng)


def clean_claims(data: Path, split: str) -> Iterator[Example]:
    """People's labels on single claims. ``split`` is train, dev or test; Debatepedia is all train."""
    for source in ("perspectrum", "iam"):
        for row in csv_rows(data / f"texts/positions/{source}.csv"):
            # "Shouldn't it be banned" is labelled now as a statement and now as its opposite.
            if row["split"] == split and not re.match(r"Should(?:n't| not)", row["proposition"]):
                yield Example(source, row["text"], row["proposition"], row["label"])
    for row in csv_rows(data / f"texts/argkp/arguments_{split}.csv"):
        label = "pro" if row["stance"] == "1" else "con"
        yield Example("argkp", row["argument"], row["topic"], label)
    if split == "train":
        for row in csv_rows(data / "texts/stance/debatepedia.csv"):
            label = "pro" if row["label"] == "agree" else "con"
            if len(row["reply"].split()) >= 4 and "?" not in row["parent"]:
                yield Example("debatepedia", row["reply"], row["parent"], label)


def forum_threads(data: Path) -> list[dg.Thread]:
    """The threads of sides-train whose authors' sides are learned."""
    labels = csv_rows(data / "sides-train/labels.csv")
    ids = {row["thread_id"] for row in labels if row["topic"] in TOPICS}
    return [t for t in dg.read_threads(data / "sides-train/threads.zst") if t.id in ids]


def _evenly(examples: list[Example], count: int, rng: random.Random) -> list[Example]:
    """So many, taken in turn from each side of each proposition."""
    taken: dict[tuple[str, str], int] = defaultdict(int)
    ranked = []
    for example in rng.sample(examples, len(examples)):
        taken[example.proposition, example.label] += 1
        ranked.append((taken[example.proposition, example.label], example))
    return [example for _, example in sorted(ranked, key=lambda pair: pair[0])[:count]]


def _negated(example: Example) -> Example:
    """With the opposite proposition, if that takes only one "not" more or less.

    Otherwise a model learns that whatever sounds negative is against.
    """
    verbs = list(re.finditer(r"\b(should|must|is|are)\b( not\b)?", example.proposition, re.I))
    if len(verbs) != 1 or not verbs[0].start() or re.search(r"[.,;] ", example.proposition):
        return example
    [verb] = verbs
    if re.search(r"\b(?:no|never|not|only)\b|n't", example.proposition.replace(verb[0], "")):
        return example
    turned = verb[1] if verb[2] else f"{verb[1]} not"
    proposition = example.proposition[: verb.start()] + turned + example.proposition[verb.end() :]
    return replace(example, proposition=proposition, label=OPPOSITE[example.label])


def _model_written() -> Iterator[Example]:
    """Comments that quote, mock or concede, each with a proposition and with its opposite."""
    for file in sorted(Path(__file__).with_name("model-written").glob("*.txt")):
        for block in file.read_text(encoding="utf-8").strip().split("\n\n"):
            heading, *lines = block.strip().splitlines()
            proposition, opposite = heading.removeprefix("= ").split(" | ")
            for line in lines:
                label = {"+": "pro", "-": "con", "0": "neither"}[line[0]]
                yield Example("written", line[2:], proposition, label)
                yield Example("written", line[2:], opposite, OPPOSITE[label])


def _posts(data: Path, rng: random.Random) -> Iterator[Example]:
    """Up to three sentences of a post on its topic, with as many posts from either side."""
    crowd = {(r["thread_id"], r["author"]): r for r in csv_rows(data / "sides-train/labels.csv")}
    passages = defaultdict(list)
    for thread in forum_threads(data):
        for turn in turns_of(thread):
            if row := crowd.get((thread.id, turn.comment.author)):
                sentences = [turn.comment.text[start:end] for start, end in turn.sentences]
                if text := _on_topic(sentences, TOPICS[row["topic"]], rng):
                    passages[row["topic"], row["side"], row["author"]].append(text)
    for (name, side), authors in groupby(sorted(passages), lambda key: key[:2]):
        ranked = [
            (rank, digest(text), text)
            for key in authors
            for rank, text in enumerate(sorted(passages[key], key=digest)[:MOST_BY_ONE_AUTHOR])
        ]
        label, topic = "pro" if side == "pro" else "con", TOPICS[name]
        for *_, text in sorted(ranked)[:POSTS_A_SIDE]:
            if rng.random() < 0.5:
                yield Example("posts", text, rng.choice(topic.pro), label)
            else:
                yield Example("posts", text, rng.choice(topic.con), OPPOSITE[label])


def _on_topic(sentences: list[str], topic: Topic, rng: random.Random) -> str:
    marked = [i for i, text in enumerate(sentences) if re.search(topic.words, text, re.IGNORECASE)]
    wanted, words, chosen = rng.choice((1, 2, 3, 3)), 0, []
    for i in rng.sample(marked, len(marked)):
        length = len(sentences[i].split())
        if len(chosen) < wanted and length >= 5 and words + length <= MOST_WORDS:
            chosen.append(i)
            words += length
    return " ".join(sentences[i] for i in sorted(chosen))


def _other_subjects(examples: list[Example], rng: random.Random) -> list[Example]:
    """Texts with a proposition that shares no word with them, or with their own."""
    mismatched: list[Example] = []
    while len(mismatched) < COUNTS["neither"]:
        first, second = rng.sample(examples, 2)
        if _stems(first.text + " " + first.proposition).isdisjoint(_stems(second.proposition)):
            mismatched.append(Example("neither", first.text, second.proposition, "neither"))
    return mismatched


def _claim_pairs(data: Path, rng: random.Random) -> list[Example]:
    """A claim in place of the proposition: its paraphrase, or a like-worded one of the other side."""
    rows = csv_rows(data / "texts/positions/perspectrum.csv")
    rows = [r for r in rows if r["split"] == "train" and not LEFT_OUT.search(r["proposition"])]
    paraphrases, opposed = [], []
    for _, own in groupby(rows, lambda row: row["proposition"]):
        for a, b in combinations(own, 2):
            first, second = _stems(a["text"]), _stems(b["text"])
            if a["same_point"] == b["same_point"]:
                paraphrases.append(Example("pairs", a["text"], b["text"], "pro"))
            elif a["label"] != b["label"] and len(first & second) > 0.35 * len(first | second):
                opposed.append(Example("pairs", a["text"], b["text"], "con"))
    count = min(CLAIM_PAIRS, len(opposed))
    return rng.sample(paraphrases, count) + rng.sample(opposed, count)


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z]{4,}", text.lower())} - {"shoul", "that"}

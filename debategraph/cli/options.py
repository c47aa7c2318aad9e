"""Options that several commands share, each group declared once."""

import functools
import gc
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from debategraph.building.settings import BuildSettings, RaySettings, chosen
from debategraph.errors import DebateGraphError
from debategraph.ingestion.settings import ReadSettings
from debategraph.labels.settings import LabelSettings
from debategraph.settings import updated
from debategraph.text.settings import BackboneSettings


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Spare the garbage collector their objects: it takes seconds over them, and again at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def miner_imports() -> Iterator[None]:
    """``lasting_imports`` for a command that mines. Its language identifier is unpacked meanwhile."""
    with lasting_imports():
        from debategraph.text.languages import unpack_in_background

        unpack_in_background()
        yield


Inputs = Annotated[
    list[Path], Argument(help="Dumps, folders of them, or a corpus.", metavar="INPUT...")
]
Graphs = Annotated[list[Path], Argument(help="Folders written by build.", metavar="GRAPHS...")]
Output = Annotated[Path, Option("--output", "-o", help="Where to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output.")]
Stances = Annotated[
    Path | None,
    Option(
        metavar="TABLE",
        help="Replies' ids with stances or their probabilities, in the place of the miner's.",
    ),
]
Losses = Annotated[
    list[str] | None,
    Option("--loss", metavar="NAME[:KEY=VALUE,...]", help="An objective; repeat to add several."),
]
_MINERS = (
    "bundled (fast), accurate (slow), cascade (between them), rules, "
    "gold (the input's own annotations) or a folder."
)
MinerName = Annotated[str, Option(help=_MINERS)]
Threshold = Annotated[
    float | None, Option(min=0, max=1, help="The least confidence of a relation.")
]
PrecisionName = Annotated[
    str, Option(help="fast (8-bit on a CPU, bf16 on a GPU), or full: float32.")
]
PresetName = Annotated[
    str | None, Option(help="The architecture and its losses: default, plain or contradebate.")
]
HeadName = Annotated[
    str | None,
    Option(
        help="ce, oll (oll-1, oll-2), soft (soft-3), emd, wkl, coral or sslcl; on graphs also linear. "
        "By default validation chooses ce or linear."
    ),
]
Balanced = Annotated[
    bool | None, Option(help="Let rare classes count as much as common ones; the default.")
]
Trackers = Annotated[
    list[str] | None,
    Option(
        "--log-with", metavar="TRACKER", help="One of accelerate's, such as tensorboard or wandb."
    ),
]
ClassList = Annotated[str | None, Option(metavar="A,B,C", help="The classes, in their order.")]


def reading(
    column: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD=NAME",
            help="Which column or JSON key holds a field, as in text=Message or author=user.name.",
        ),
    ] = None,
    keep: Annotated[list[str] | None, Option(help="A column of the dump to carry along.")] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read a date like 01/02/2024.")
    ] = None,
    year_first: Annotated[
        bool, Option("--year-first", help="Read a date like 24-01-15 as 2024-01-15.")
    ] = False,
    timezone: Annotated[
        str | None,
        Option(metavar="ZONE", help="The zone of dates that name none, like Europe/Berlin."),
    ] = None,
    replies_to_post: Annotated[
        bool,
        Option("--replies-to-post", help="Where a file names no parents, all answer the post."),
    ] = False,
    keep_partial: Annotated[
        bool, Option("--keep-partial", help="Keep the readable part of a damaged archive.")
    ] = False,
    subreddit: Annotated[
        list[str] | None, Option(help="Keep only this one; may be repeated.")
    ] = None,
    since: Annotated[str | None, Option(help="Keep threads begun on or after this date.")] = None,
    until: Annotated[str | None, Option(help="Keep threads begun before this date.")] = None,
    keyword: Annotated[
        list[str] | None,
        Option(help="Keep threads with this word or phrase; * is any letters. May be repeated."),
    ] = None,
    keyword_in: Annotated[
        str, Option(help="Where to look for it: thread, post or title.")
    ] = ReadSettings.keywords_in,
    thread_ids: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the threads that this file lists.")
    ] = None,
    min_comments: Annotated[int, Option(help="Leave out smaller threads.")] = 0,
    max_comments: Annotated[int | None, Option(help="Leave out larger threads.")] = None,
    sample: Annotated[int | None, Option(help="Keep N threads, drawn at random.")] = None,
    sample_seed: Annotated[int, Option(help="The seed of that draw.")] = 0,
    max_threads: Annotated[int | None, Option(help="Keep only the first N threads by id.")] = None,
    anonymise: Annotated[
        str | None,
        Option("--anonymise", "--anonymize", metavar="SALT", help="Hash names with this secret."),
    ] = None,
) -> ReadSettings:
    columns = [pair.partition("=")[::2] for pair in column or ()]
    if not all(name for _, name in columns):
        raise DebateGraphError("--column takes FIELD=NAME, as in text=Message")
    listed = []
    if thread_ids:
        from debategraph.ingestion.selection import read_thread_ids  # slow to import

        listed = read_thread_ids(thread_ids)
    return ReadSettings(
        columns=tuple(columns),
        keep=tuple(keep or ()),
        day_first=day_first,
        year_first=year_first,
        timezone=timezone,
        replies_to_post=replies_to_post,
        keep_partial=keep_partial,
        subreddits=tuple(subreddit or ()),
        since=since,
        until=until,
        keywords=tuple(keyword or ()),
        keywords_in=keyword_in,
        thread_ids=tuple(listed),
        min_comments=min_comments,
        max_comments=max_comments,
        sample=sample,
        sample_seed=sample_seed,
        max_threads=max_threads,
        anonymise=anonymise,
    )


def cluster(
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster; local starts one.")
    ] = None,
    workers: Annotated[int | None, Option(help="How many Ray workers.")] = None,
) -> RaySettings | None:
    if workers and not ray:
        raise DebateGraphError("--workers needs --ray")
    return RaySettings(ray, workers) if ray else None


def backbone(
    backbone: Annotated[
        str,
        Option(
            help="bundled, or a Hugging Face name or folder; longformer:NAME widens, NAME@N keeps N layers."
        ),
    ] = BackboneSettings.name,
    context_tokens: Annotated[
        int | None,
        Option(help="Tokens of the parent read beside a reply: 0 for the bundled miner, else 128."),
    ] = None,
) -> BackboneSettings:
    return BackboneSettings(backbone, context_tokens)


def building(
    backbone: BackboneSettings,
    miner: Annotated[
        str,
        Option(help=f"{_MINERS} auto is bundled, but keeps the annotations of stored graphs."),
    ] = BuildSettings.miner,
    threshold: Threshold = None,
    scores: Annotated[
        list[str] | None,
        Option(
            help="Info scores; repeat to add several: auto, none, a bundled head (emotion, toxicity, "
            "fallacy, stance), contradebate, a Hugging Face classifier, or column:NAME."
        ),
    ] = None,
    span_encoder: Annotated[
        str, Option(help="pooled, or lstm-minus, which stores every token's state.")
    ] = BuildSettings.span_encoder,
    precision: PrecisionName = BuildSettings.precision,
    proposition: Annotated[
        str | None,
        Option(help="Add a large model's reading of each comment for or against this statement."),
    ] = None,
) -> BuildSettings:
    return updated(
        BuildSettings(backbone, miner, threshold, proposition=proposition),
        {"scores": scores, "span_encoder": span_encoder, "precision": precision},
    )


def training(
    epochs: Annotated[int | None, Option(help="The most passes over the data.")] = None,
    batch_size: Annotated[int | None, Option(help="Comments, or rows, in a batch.")] = None,
    learning_rate: Annotated[
        float | None, Option("--learning-rate", "--lr", help="At its peak.")
    ] = None,
    validation: Annotated[float | None, Option(help="Share held out to choose the epoch.")] = None,
    patience: Annotated[int | None, Option(help="Epochs without gain before stopping.")] = None,
    seed: Annotated[int | None, Option(help="Equal seeds give equal models.")] = None,
) -> dict[str, Any]:
    """Only what was given, since each command has defaults of its own."""
    return {name: value for name, value in locals().items() if value is not None}


def labelling(
    labels: Annotated[
        str | None,
        Option(
            help="A CSV, Excel or Parquet file with id and label; column:NAME of the dump; "
            "or links, to predict relations."
        ),
    ] = None,
    classes: ClassList = None,
    node: Annotated[
        str, Option(help="What is labelled: comment, adu, author, edge or thread.")
    ] = "comment",
    label_column: Annotated[str | None, Option(help="The file's column of labels.")] = None,
    bins: Annotated[
        str | None, Option(metavar="1,5,20", help="Edges that cut a number into classes.")
    ] = None,
) -> LabelSettings | None:
    if labels is None:
        if classes or bins or label_column:
            raise DebateGraphError("--classes, --bins and --label-column need --labels")
        return None
    try:
        edges = tuple(map(float, listed(bins)))
    except ValueError as error:
        raise DebateGraphError(f"--bins takes numbers with commas between, not {bins!r}") from error
    return LabelSettings(labels, listed(classes), node, label_column, edges)  # type: ignore[arg-type]


def as_typed(context: Context, settings: BuildSettings | ReadSettings) -> dict[str, Any]:
    """The fields whose options were typed, even with their default values."""
    sources = {name: context.get_parameter_source(name) for name in context.params}
    typed = [name for name, source in sources.items() if source and source.name == "COMMANDLINE"]
    return chosen(settings, [name.replace("keyword_in", "keywords_in") for name in typed])


def listed(text: str | None) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",")) if text else ()


_GROUPS: dict[str, Callable[..., Any]] = {
    f.__name__: f for f in (reading, cluster, backbone, building, training, labelling)
}


def grouped(command: Callable[..., Any]) -> Callable[..., Any]:
    """Replace each parameter that is named after a group above, with no default, by its options."""
    declared = inspect.signature(command).parameters
    groups = {
        name: grouped(_GROUPS[name])  # a group may hold another, as building holds backbone
        for name, parameter in declared.items()
        if name in _GROUPS and parameter.default is parameter.empty
    }
    options = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def call(**values: Any) -> Any:
        settings = {}
        for name, group in groups.items():
            settings[name] = group(**{option: values.pop(option) for option in options[name]})
        return command(**values, **settings)

    parameters = [parameter for name, parameter in declared.items() if name not in groups]
    parameters += [parameter for group in options.values() for parameter in group.values()]
    call.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    )
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def examples(*lines: str) -> str:
    return "Examples:\n\n\b\n" + "\n".join(f"debategraph {line}" for line in lines)

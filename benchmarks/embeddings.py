"""The bundled encoder on the three tasks, beside the baselines, on data that nothing was trained on."""

from pathlib import Path

import debategraph as dg
from benchmarks.common import arguments, table
from benchmarks.data import agreement_labels, named_graphs, write_rows
from debategraph.evaluation.baselines import baseline_scores
from debategraph.evaluation.tasks import LabelProbe, PairProbe, Participants, Task
from debategraph.pipeline.evaluate import node_vectors


def tasks(data: Path, work: Path, **building: str) -> dict[str, tuple[Task, dg.DebateDataset]]:
    agreement, persuasion, forum = (
        named_graphs(data, work, name, **building)
        for name in ("agreement-test", "persuasion", "forum-test")
    )
    labels = dg.LabelSettings(
        write_rows(work / "agreement.parquet", agreement_labels(data, test=True))
    )
    return {
        "Agreement": (LabelProbe.of(agreement, labels), agreement),
        "Persuasion": (PairProbe.of(persuasion, data / "persuasion/pairs.csv"), persuasion),
        "Participants": (Participants.of(forum), forum),
    }


def main() -> None:
    args = arguments(__doc__, model="bundled", work=Path("benchmark-work"))
    encoder = dg.DebateEncoder.from_pretrained(args.model)
    scored = (
        (name, task.score(node_vectors(graphs, encoder, task.nodes)), baseline_scores(task, graphs))
        for name, (task, graphs) in tasks(args.data, args.work).items()
    )
    table(
        ["Task", "Items", "Bundled encoder", "Length", "Text", "Text with parent", "Tree"],
        (
            [name, ours.count, f"{ours}", *(b.value for b in others.values())]
            for name, ours, others in scored
        ),
    )


if __name__ == "__main__":
    main()

"""The bundled miner's recipe under thread-level cross-validation, beside the rule miner."""

from dataclasses import replace

from torch import nn

import debategraph as dg
from benchmarks.common import arguments, table
from benchmarks.data import agreement_replies
from debategraph.evaluation.miners import MinerEvaluation
from debategraph.reader.rules import RuleMiner
from debategraph.splits import split_by_hash
from debategraph.training.miner import default_training, fit_miner, fit_stance

FOLDS = 4
TUNED_ON = 2  # the recipe was chosen on the first folds, so the others are reported apart


def cross_validate(
    threads: list[dg.Thread],
    settings: dg.MinerSettings,
    stance: nn.Linear | None,
    calibrate: bool = True,
) -> tuple[MinerEvaluation, MinerEvaluation]:
    """The scores of all folds, and of those that played no part in choosing the recipe."""
    everything, untouched = MinerEvaluation(), MinerEvaluation()
    training = default_training(settings)
    training = training if calibrate else replace(training, validation=0)
    for number, fold in enumerate(split_by_hash([t.id for t in threads], [1 / FOLDS] * FOLDS)):
        miner = fit_miner(
            [t for i, t in enumerate(threads) if i not in fold], settings, training, stance
        )[0]
        for evaluation in (everything, untouched)[: 1 + (number >= TUNED_ON)]:
            evaluation.add(miner, [threads[i] for i in fold])
    return everything, untouched


def main() -> None:
    args, settings = arguments(__doc__, cache=None), dg.MinerSettings()
    threads, rules = list(dg.read_threads(args.data / "cmv-modes/xml")), MinerEvaluation()
    stance = fit_stance(agreement_replies(args.data, test=False), settings.backbone)
    rules.add(RuleMiner(), threads)
    results = [e.result() for e in (*cross_validate(threads, settings, stance), rules)]
    table(
        ["Measure", "Learned", "Learned, untouched folds", "Rules"],
        (
            [f"{measure} ({scope})", *(result[scope][measure] for result in results)]
            for scope, measures in results[0].items()
            for measure in measures
        ),
    )


if __name__ == "__main__":
    main()

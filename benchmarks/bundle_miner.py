"""Train the bundled miner: all annotated threads, and the stance labels outside the test set."""

import debategraph as dg
from benchmarks.common import arguments
from benchmarks.data import agreement_replies
from debategraph.storage import BUNDLED, staged_folder
from debategraph.training.miner import default_training, fit_miner, fit_stance


def main() -> None:
    args, settings = arguments(__doc__, output=BUNDLED / "miner", cache=None), dg.MinerSettings()
    threads = list(dg.read_threads(args.data / "cmv-modes/xml"))
    stance = fit_stance(agreement_replies(args.data, test=False), settings.backbone)
    miner = fit_miner(threads, settings, default_training(settings), stance)[0]
    with staged_folder(args.output, overwrite=True) as folder:
        miner.write(folder)


if __name__ == "__main__":
    main()

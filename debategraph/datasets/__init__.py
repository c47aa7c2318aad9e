"""Public benchmarks as PyG datasets. Each downloads its files, and builds its graphs once."""

from debategraph.datasets.base import Benchmark
from debategraph.datasets.debagreement import DEBAGREEMENT
from debategraph.datasets.fourforums import FourForums
from debategraph.datasets.mt_csd import MTCSD
from debategraph.datasets.winning_arguments import WinningArguments

BENCHMARKS: dict[str, type[Benchmark]] = {
    kind.name: kind for kind in (MTCSD, DEBAGREEMENT, FourForums, WinningArguments)
}

__all__ = ["BENCHMARKS", "DEBAGREEMENT", "MTCSD", "Benchmark", "FourForums", "WinningArguments"]

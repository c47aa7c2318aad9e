import subprocess
import sys

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from debategraph.text import counts

PROGRAM = """
import sys
import debategraph as dg
from debategraph.text.counts import count_features
from debategraph.text.turns import turns_of
count_features(*turns_of(dg.Thread("t", [dg.Comment("c", text="The trams are quiet.")])))
sys.exit("sklearn" in sys.modules)
"""


def test_the_stop_words_are_scikit_learns():
    assert counts._stop_words() == ENGLISH_STOP_WORDS


def test_counting_does_not_import_scikit_learn():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)

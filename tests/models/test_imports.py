import subprocess
import sys

PROGRAM = """
import sys
import debategraph.mining.settings  # plain dataclasses, and none of the miner's model
import torch_geometric  # which imports a part of transformers by itself
before = set(sys.modules)
import debategraph.training.compare, debategraph.models.embed, debategraph.evaluation.predict
heavy = ("transformers", "debategraph.text.backbone", "debategraph.mining", "debategraph._stored")
print(sorted(name for name in sys.modules.keys() - before if name.startswith(heavy)))
"""


def test_embedding_does_not_wait_for_scikit_learn():
    program = "import sys, debategraph.models.embed; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_training_and_applying_an_encoder_load_no_language_model_code():
    loaded = subprocess.run(
        [sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True
    )
    assert loaded.stdout.strip() == "[]"

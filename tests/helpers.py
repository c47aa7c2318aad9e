import json
import random

import torch

from debategraph.data.dataset import DebateDataset
from debategraph.ingestion.readers.annotated import annotated_record
from debategraph.storage.formats import BUNDLED
from debategraph.threads import ADU, Comment, Relation, Thread

SAMPLE = sorted((BUNDLED / "sample").glob("*.ndjson"))
WORDS = ["the", "cats", "dogs", "are", "good", "bad", "because", "think", "no", "yes", "and"]
TINY_DEBERTA = {
    "vocab_size": 128,
    "hidden_size": 32,
    "pooler_hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
    "initializer_range": 0.2,
    "num_labels": 3,
    # The rest is as in DeBERTa v3, with a shorter table of distances.
    "relative_attention": True,
    "position_buckets": 16,
    "max_position_embeddings": 48,
    "pos_att_type": ["p2c", "c2p"],
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
}


def post(id="p", **fields):
    row = {"id": id, "author": "op", "title": "Title", "selftext": "Body", "created_utc": 0}
    return row | fields


def comment(id, parent="t3_p", link="t3_p", **fields):
    row = {"id": id, "parent_id": parent, "link_id": link, "author": "a", "body": f"text {id}"}
    return row | {"created_utc": 1} | fields


def ndjson(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def write_rows(path, rows):
    path.write_bytes(ndjson(rows))
    return path


def write_threads(path, threads):
    return write_rows(path, map(annotated_record, threads))


def tree(thread):
    return {c.id: c.parent_id for c in thread.comments[1:]}


def make_thread(parents, seed=0, id="t", adus=2, relations=0):
    """An annotated thread. Its relations join any two ADUs, later and unrelated ones too."""
    rng, comments = random.Random(seed), []
    for i, parent in enumerate(parents):
        sentences = [" ".join(rng.choices(WORDS, k=3)) + "." for _ in range(max(adus, 1))]
        text = " ".join(sentences)
        starts = [sum(len(s) + 1 for s in sentences[:k]) for k in range(adus)]
        spans = [ADU(start, start + len(s)) for start, s in zip(starts, sentences, strict=False)]
        parent_id = None if parent < 0 else f"{id}{parent}"
        comments.append(Comment(f"{id}{i}", parent_id, rng.choice("abc"), text, adus=spans))
    places = [(i, k) for i in range(len(parents)) for k in range(adus)]
    links = {tuple(rng.sample(places, 2)) for _ in range(relations)}
    links = [Relation(a, b, rng.choice(["Attack", "Support"])) for a, b in sorted(links)]
    return Thread(id, comments, links)


def random_parents(size, seed):
    rng = random.Random(seed)
    return [-1] + [rng.randrange(max(i - 4, 0), i) for i in range(1, size)]


def assert_same_graph(a, b, tolerance=1e-5):
    for store, other in [(a.stores[0], b.stores[0])] + [
        (a[key], b[key]) for key in a.node_types + a.edge_types
    ]:
        assert set(store.keys()) == set(other.keys())
        for key, value in store.items():
            if isinstance(value, torch.Tensor):
                torch.testing.assert_close(
                    value, other[key], equal_nan=True, atol=tolerance, rtol=0
                )
            else:
                assert value == other[key]


def assert_same_graphs(a, b):
    """Two folders hold the same graphs, in the same order."""
    for first, second in zip(DebateDataset(a), DebateDataset(b), strict=True):
        assert_same_graph(first, second)


def files_of(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

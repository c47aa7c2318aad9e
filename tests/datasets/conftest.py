"""Small invented files in each benchmark's published form, on a server of the test's own."""

import bz2
import csv
import json
import random
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import pooch
import pytest

from debategraph.datasets import BENCHMARKS, files
from tests.helpers import WORDS

rng = random.Random(0)


def words(count=12):
    return " ".join(rng.choices(WORDS, k=count)) + "."


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(content)
    else:
        path.write_text(json.dumps(content))


def mt_csd(folder):
    """A stance follows from the comment's length, one way for Tesla and the other way for SpaceX."""
    for target, order in (("SpaceX", 1), ("Tesla", -1)):
        rows = [("id", "text", "stance")]
        for split, threads in (("train", range(6)), ("valid", (6, 7)), ("test", (8,))):
            items = []
            for n in threads:
                path = [f"{n}", f"{n}-2", f"{n}-2-1"]
                for depth, stance in enumerate(["against", "none", "favor"][::order]):
                    rows.append((path[depth], words(10 * 2**depth), stance))
                    items.append({"index": path[: depth + 1], "stance": stance})
            saved(folder / target / f"{split}.json", items)
        saved(folder / target / "text.csv", rows)


def debagreement(folder):
    columns = "label msg_id_parent msg_id_child submission_id body_parent body_child"
    columns += " submission_text author_parent author_child exact_time"
    rows = [
        (n % 3, f"p{n // 2}", f"c{n}", f"s{n // 2}", words(), words(), words(), "ann", "bo", 10**9)
        for n in range(30)
    ]
    saved(folder / "dev.csv", [columns.split(), *rows])


def fourforums(folder):
    """Everyone answers someone of the other side. Dee's votes are split, and Eve never wrote."""
    votes = [("topic", "discussion_id", "author", "pro", "anti", "other")]
    for n in range(1, 7):
        quoted = words()
        posts = [
            [10 * n, None, "Ann", quoted, {"post_info": {"post_title": "Cats"}}, None, None, 1e9]
        ]
        for i, author in enumerate(["Bo", "Cy", "Dee"], start=1):
            text = f"{quoted}\n {words()}" if i == 1 else words()
            posts.append([10 * n + i, None, author, text, {}, 10 * n + i - 1, None, 1e9 + i])
        saved(folder / f"discussions/{n}.json", [posts, {}, {}])
        spans = [[10 * n + 1, [0, len(quoted), {}]], [10 * n + 1, [2, 9, {}]]]
        saved(folder / f"ranges/quotes/{n}.json", spans)
        sides = [
            ("Ann", 3, 2, 0),
            ("Bo", 0, 5, 1),
            ("Cy", 5, 0, 0),
            ("Dee", 3, 1, 2),
            ("Eve", 5, 0, 0),
        ]
        votes += [("evolution", n, *side) for side in sides]
    saved(folder / "annotations/author_stance.csv", [*votes, ("evolution", 99, "Ann", 5, 0, 0)])


def winning_arguments(folder):
    """The longer reply wins, and each winner is in two pairs."""

    def side(name, text):
        return {"comments": [{"id": name, "body": text, "author": name, "created_utc": "1.4e9"}]}

    lines = []
    for n in range(12):
        post = {"op_name": f"t3_w{n}", "op_title": "CMV", "op_text": words(), "op_author": "op"}
        winner = side(f"a{n}", words(40))
        for loser in "bc":
            pair = {"positive": winner, "negative": side(f"{loser}{n}", words(8))}
            lines.append(json.dumps(post | pair))
    folder.mkdir(parents=True)
    (folder / "heldout_pair_data.jsonlist.bz2").write_bytes(bz2.compress("\n".join(lines).encode()))


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(self.path)

    def do_GET(self):
        """The server's ``faults`` come first: an HTTP status, or None for a connection that breaks."""
        if not self.server.faults:
            super().do_GET()
        elif status := self.server.faults.pop(0):
            self.send_error(status)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    served, checksums = tmp_path_factory.mktemp("served"), tmp_path_factory.mktemp("checksums")
    writers = (mt_csd, debagreement, fourforums, winning_arguments)
    for kind, write in zip(BENCHMARKS.values(), writers, strict=True):
        write(served / kind.address)
        pooch.make_registry(served / kind.address, checksums / f"{kind.name}.txt")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served)) as http:
        http.asked, http.folder, http.checksums = [], served, checksums
        http.faults = []
        http.address = f"http://127.0.0.1:{http.server_port}"
        Thread(target=http.serve_forever, daemon=True).start()
        yield http
        http.shutdown()


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("benchmarks")


@pytest.fixture(autouse=True)
def _only_the_local_server(server, root, monkeypatch):
    monkeypatch.setenv("DEBATEGRAPH_MIRROR", server.address)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(server, "faults", [])
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.setattr(files, "CHECKSUMS", server.checksums)
    monkeypatch.setattr(pooch, "os_cache", lambda name: root)


@pytest.fixture(scope="session")
def tiny(building):
    return replace(building, span_encoder="pooled", scores=("none",))

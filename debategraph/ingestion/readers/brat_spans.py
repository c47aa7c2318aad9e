"""Where brat's spans lie. Tools count a byte-order mark, CR LF and emoji in different ways."""

from bisect import bisect_left

from debategraph.ingestion.report import ReadReport

REACH = 500  # characters either way, in which a span's words are looked for
Span = tuple[int, int]


class SpanFinder:
    """Checks spans against their own words, in the order of the text, and moves those that drifted."""

    def __init__(self, text: str, report: ReadReport) -> None:
        self._text = text
        self._report = report
        self._drift = 0
        self._letters = "".join(text.split())
        self._offsets = [i for i, character in enumerate(text) if not character.isspace()]

    def find(self, offsets: str, words: str) -> Span:
        """An ADU has no gaps, so of fragments with words between them it takes the longest."""
        fragments = [(int(start), int(end)) for start, end in map(str.split, offsets.split(";"))]
        covered = " ".join(self._text[start:end] for start, end in fragments)
        if "".join(words.split()) not in ("", "".join(covered.split())):
            self._report.repaired["moved_span"] += 1
            fragments = self._moved(fragments, words)
        else:
            self._drift = 0
        runs = [min(fragments)]
        for start, end in sorted(fragments)[1:]:
            if not self._text[runs[-1][1] : start].strip():  # only blanks part it from the last
                start = runs.pop()[0]
            runs.append((start, end))
        self._report.repaired["discontinuous_span"] += len(runs) > 1
        return max(runs, key=lambda run: run[1] - run[0])

    def _moved(self, fragments: list[Span], words: str) -> list[Span]:
        """The words of the fragments stand in one line, with a space between each two."""
        moved = []
        for number, (start, end) in enumerate(fragments, start=1):
            length = end - start if number < len(fragments) else len(words)
            moved.append(self._nearest(words[:length], start))
            words = words[length + 1 :]
        return moved

    def _nearest(self, words: str, start: int) -> Span:
        wanted, near = "".join(words.split()), bisect_left(self._offsets, start + self._drift)
        before = self._letters.rfind(wanted, max(near - REACH, 0), near + len(wanted))
        after = self._letters.find(wanted, near, near + REACH + len(wanted))
        if not wanted or max(before, after) < 0:
            raise ValueError(
                f"{words.strip()!r:.60} is not in the text near character {start}; "
                "the text has changed since it was annotated"
            )
        first = min((i for i in (before, after) if i >= 0), key=lambda i: abs(i - near))
        self._drift = self._offsets[first] - start
        return self._offsets[first], self._offsets[first + len(wanted) - 1] + 1

"""Redaction's two error rates."""

import random
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from amvl.bench import datasets
from amvl.bench.redaction import held_out, samples
from amvl.bench.results import Figures
from amvl.bench.tables import Table
from amvl.capture import redact

_LEAKED_CHARS = 8


def run(filler: Path, draws: int, seed: int) -> Figures:
    rng, lines = random.Random(seed), datasets.lines(filler)
    groups = samples.KNOWN | held_out.SECRETS
    started = time.process_time()
    in_filler = _changed((line, "filler") for line in lines)
    seconds = time.process_time() - started
    return {
        "missed": {name: missed(group, draws, rng) for name, group in groups.items()},
        "false_alarms": {
            "Filler": in_filler,
            "Look-alikes": false_alarms(samples.LOOK_ALIKES, draws, rng),
            "Held out: look-alikes": false_alarms(held_out.LOOK_ALIKES, draws, rng),
        },
        "filler_chars_per_second": round(sum(map(len, lines)) / max(seconds, 1e-6)),
    }


def missed(group: samples.Group, draws: int, rng: random.Random) -> Figures:
    """A secret is missed if eight of its random characters in a row are left."""
    wrong: Counter[str] = Counter()
    for kind in group.kinds:
        for context in group.contexts * draws:
            secret, parts = samples.filled(kind, rng)
            left = redact(context.replace("§", secret))
            starts = ((p, at) for p in parts for at in range(len(p) - _LEAKED_CHARS + 1))
            if any(part[at : at + _LEAKED_CHARS] in left for part, at in starts):
                wrong[context.replace("§", kind[:40])] += 1
    return _rate(wrong, len(group.kinds) * len(group.contexts) * draws)


def false_alarms(templates: Sequence[str], draws: int, rng: random.Random) -> Figures:
    return _changed((samples.filled(each, rng)[0], each) for each in [*templates] * draws)


def _changed(texts: Iterable[tuple[str, str]]) -> Figures:
    """Each text comes with the label that it is counted under."""
    outcomes = [(label, redact(text) != text) for text, label in texts]
    return _rate(Counter(label for label, changed in outcomes if changed), len(outcomes))


def _rate(wrong: Counter[str], tried: int) -> Figures:
    return {"tried": tried, "wrong": wrong.total(), "templates": dict(wrong.most_common())}


def tables(report: Figures) -> list[Table]:
    def table(title: str, groups: Figures) -> Table:
        rated = {
            n: own | {"rate": own["wrong"] / max(1, own["tried"])} for n, own in groups.items()
        }
        rows = {"Tried": "{tried:,}", "Wrong": "{wrong:,}", "Rate": "{rate:.3%}"}
        return Table.of(title, rated, rows).transposed()

    return [
        table("Secrets missed", report["missed"]),
        table("False alarms", report["false_alarms"]),
    ]

"""Secrets are generated or built from pieces, so that no scanner sees a key."""

import random

import pytest

from amvl.bench.redaction import experiment, samples
from amvl.capture import redact


@pytest.mark.parametrize("name", samples.KNOWN)
def test_made_up_secrets_are_removed(name):
    missed = experiment.missed(samples.KNOWN[name], 2, random.Random(0))
    # Any one kind or context is over 2% of its group.
    assert missed["wrong"] < 0.01 * missed["tried"], missed["templates"]


def test_look_alikes_survive():
    assert experiment.false_alarms(samples.LOOK_ALIKES, 5, random.Random(0))["templates"] == {}


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("My key is §. Why does it fail?", "ghp_«b36»"),
        ("Use postgres://app:§@db:5432/main today", "«l5»@«l4»/«d2»"),
        ("A=1\nDB_PASSWORD=§\nB=2", "sunshine"),
        ("db:\n  password: §\n  port: 5432", "sunshine"),
        ("Server=db;Password=§;Encrypt=true", "«b12»"),
        ('{"api_key": "§", "n": 1}', "«h32»"),
        ("/items?token=§&page=2", "«h32»"),
        ("It begins §\nand then my paste broke", "-----BEGIN " + "PRIVATE KEY-----\n«s64»\n«s30»"),
        (
            "The end of it:\n§\nIs that enough?",
            "«s64»\n«s64»\n«s9»=\n-----END " + "PRIVATE KEY-----",
        ),
    ],
)
def test_only_the_secret_goes(template, secret):
    text = template.replace("§", samples.filled(secret, random.Random(0))[0])
    assert redact(text) == template.replace("§", "[redacted]") == redact(redact(text))


def test_the_benchmark_counts_both_kinds_of_error(tmp_path):
    rng = random.Random(0)
    assert experiment.missed(samples.Group(("«h40»",), ("commit §",)), 3, rng)["wrong"] == 3
    (filler := tmp_path / "filler.txt").write_text("Tea, please.\nDB_PASSWORD=sunshine\n")
    report = experiment.run(filler, 1, 0)
    assert "50.000%" in experiment.tables(report)[1].lines()[1]

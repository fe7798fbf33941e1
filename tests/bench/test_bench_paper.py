"""The paper's experiment, on a tiny workload of made-up facts."""

import json
import math
import statistics
from collections import Counter
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import amvl
from amvl.bench.paper import ablation, client, experiment, runner, summary, tables, workload
from amvl.bench.paper.workload import Size, Workload
from amvl.cli.bench import paper

TINY = Size(writes=240, recalls=100, asks=100, rounds=30)
FACTS = 48


@pytest.fixture(scope="module")
def data(lockers) -> tuple[Path, Path]:
    return lockers(FACTS // 2)


@pytest.fixture(scope="module")
def tiny(data: tuple[Path, Path]) -> Workload:
    return workload.build(*data, "fast", TINY)


def test_the_workload_is_seeded_and_has_the_mix(data: tuple[Path, Path], tiny: Workload) -> None:
    assert workload.build(*data, "fast", TINY).rounds == tiny.rounds
    assert workload.build(*data, "fast", TINY, seed=1).rounds != tiny.rounds
    assert Counter(r.kind for r in tiny.requests) == {"write": 240, "recall": 100, "ask": 100}
    days = [request.day for request in tiny.requests]
    assert days == sorted(days)
    assert days[-1] > workload.DAYS - 1


def test_a_read_needs_only_what_earlier_rounds_wrote(tiny: Workload) -> None:
    written: set[int] = set()
    for requests in tiny.rounds:
        for request in requests:
            if request.kind != "write":
                assert tiny.corpus.questions[request.subject].evidence <= written
        written |= {request.subject for request in requests if request.kind == "write"}
    assert written == set(range(TINY.writes))


def test_interests_are_skewed_and_some_return(tiny: Workload) -> None:
    reads = [request for request in tiny.requests if request.kind != "write"]
    counts = Counter(request.subject for request in reads).values()
    assert min(counts) == 1
    assert max(counts) > 5 * statistics.median(counts)
    assert {request.occasion for request in reads} == set(workload.OCCASIONS)


def test_the_report_shows_what_a_policy_forgets(tiny: Workload, tmp_path: Path) -> None:
    names = ["ttl", "paper", "default"]
    report = experiment.compare_policies(tiny, names, 1, tmp_path, lambda _: None)
    ttl, theirs, ours = (report["policies"][name]["kinds"]["read"]["recall"] for name in names)
    assert ttl["by_age"]["7-30"] > 0.9
    assert ttl["by_age"]["30-60"] == ttl["by_age"]["60-120"] == 0
    assert min(ours["by_age"].values()) > 0.9
    assert report["default_over_paper"]["overall"] == ours["overall"] / theirs["overall"]
    assert report["policies"]["ttl"]["tiers"][-1]["count"] < TINY.writes / 4
    assert report["policies"]["default"]["tiers"][-1]["count"] == TINY.writes
    assert report["policies"]["paper"]["kinds"]["ask"]["memories"] <= workload.ASK_CAP
    assert json.loads((tmp_path / "report.json").read_text()) == report
    assert [path.read_bytes()[1:4] for path in tmp_path.glob("*.png")] == [b"PNG"] * 4
    assert list(tables.of(report))[-1].lines()[0].split()[-4:] == [*names, "default/paper"]


def test_several_clients_send_every_request_once(tiny: Workload) -> None:
    with client.local(tiny, amvl.Policy()) as local:
        trace = runner.replay(local, tiny, clients=4)
        assert local.stats().count == TINY.writes
        assert local.store.check() == []
    assert [sample.request for sample in trace.samples] == tiny.requests
    assert summary.summarise(tiny, trace)["kinds"]["recall"]["recall"]["overall"] > 0.9


def test_the_ablation_compares_the_same_reads_at_one_budget(tiny: Workload) -> None:
    assert len({arm.policy.budget for arm in ablation.arms(16).values()}) == 1
    budgets = ablation.run(tiny, lambda _: None, divisors=[16])
    first = budgets[0]["occasions"]["first"]
    assert first["reads"] == first["questions"] <= FACTS
    assert min(first["recall"].values()) > 0.9
    assert first["lead_over"].keys() == {"recency", "no_tiers"}
    assert "lead over no tiers" in next(tables.of({"ablation": budgets})).lines()[-1]


def test_asking_a_question_again_does_not_shrink_the_error() -> None:
    differences = [1.0, 0.0, 0.0, -0.5]
    once = ablation.paired(differences, range(4))
    assert once["error"] == pytest.approx(statistics.stdev(differences) / math.sqrt(4))
    assert ablation.paired(differences * 9, [*range(4)] * 9) == pytest.approx(once)


def test_the_command(data: tuple[Path, Path], monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(workload, "QUICK", TINY)
    app = typer.Typer()
    app.command()(paper)
    arguments = ["--locomo", str(data[0]), "--filler", str(data[1]), "--quick", "--policy"]
    result = CliRunner().invoke(app, [*arguments, "exhaustive", "--exhaustive-stride=4", "--json"])
    [figures] = json.loads(result.stdout)["policies"].values()
    assert [figures["kinds"][kind]["count"] for kind in ("write", "read")] == [240, 50]
    assert figures["kinds"]["all"]["per_second"] is None
    assert "Running exhaustive" in result.stderr
    assert isinstance(CliRunner().invoke(app, [*arguments, "mru"]).exception, amvl.InvalidInput)
    assert CliRunner().invoke(app, [*arguments, "lru", "--ablation"]).exit_code == 2

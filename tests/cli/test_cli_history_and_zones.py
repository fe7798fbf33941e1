import io
import json

import pytest

NEED = "Any hotel for my mother needs step-free access"
CHAT = json.dumps([{"role": "user", "content": "Help me find a hotel for my mother."}])


@pytest.mark.parametrize("command", ["recall", "context"])
def test_a_follow_up_takes_its_topic_from_a_file(cli, tmp_path, command):
    cli.add(NEED)
    cli.add("Pick the best apples in autumn")
    (file := tmp_path / "chat.json").write_text(CHAT)
    assert cli.found("pick the best one")[0] != NEED
    hits = cli.json(command, "pick the best one", "--history", str(file))["hits"]
    assert hits[0]["memory"]["text"] == NEED


def test_stdin_cannot_hold_both_the_query_and_the_history(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CHAT.encode())))
    result = cli("recall", "-", "--history", "-")
    assert result.status and "both" in result.err


def test_the_zone_decides_which_day_is_meant(cli):
    cli.add("I had ramen for lunch", "--at", "2024-05-11T20:00Z")
    cli.add("Lunch out: fish tacos", "--at", "2024-05-13T04:00Z")
    for zone, meal in (("Australia/Brisbane", "ramen"), ("-10:00", "tacos")):
        assert meal in cli.found("lunch on 12 May 2024", "--timezone", zone)[0]


@pytest.mark.parametrize("command", [["recall", "lunch"], ["mcp"]])
def test_a_wrong_zone_is_named(cli, command):
    result = cli(*command, "--timezone", "Oslo")
    assert result.status and "timezone" in result.err


def test_a_memory_is_dated_in_its_own_offset(cli):
    id = cli.add("Signed the lease", "--at", "2024-05-12T08:30+10:00")
    for command in (["list"], ["recall", "lease"], ["history", id], ["get", id]):
        assert "2024-05-12" in cli(*command).out

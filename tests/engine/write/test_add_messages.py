"""`add_messages` stores what was said, by whom, and nothing else."""

from datetime import timedelta

import pytest

import amvl


def test_turns_keep_their_speaker_role_and_order(scope, clock):
    secret, then = "sk-proj-" + "Fake0Key1" * 5, clock.now() - timedelta(days=3)
    ids = scope.add_messages(
        [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "name": "Marta", "content": f"My key {secret} fails"},
            {"role": "assistant", "content": None, "tool_calls": []},
            {"role": "tool", "content": "401"},
            {"role": "assistant", "content": "<think>Hm.</think>Export it.", "metadata": {"n": 1}},
        ],
        conversation="c",
        at=then,
    )
    asked, answered = map(scope.get, ids)
    assert (asked.speaker, asked.metadata, asked.at) == ("Marta", {"role": "user"}, then)
    assert asked.text.startswith("My key") and secret not in asked.text
    assert (answered.text, answered.metadata) == ("Export it.", {"n": 1, "role": "assistant"})
    assert asked.conversation == answered.conversation == "c"
    assert secret in scope.add(f"On purpose: {secret}").text


def test_each_call_without_a_name_is_its_own_conversation(scope):
    for _ in range(2):
        scope.add_messages([{"role": "user", "content": "Yes"}] * 2)
    one, same, other, _ = (memory.conversation for memory in scope.list())
    assert one == same != other


def test_a_message_with_an_id_is_stored_once_and_stays_deleted(scope):
    chat = [{"role": "user", "content": f"Turn {n}", "id": n} for n in range(3)]
    ids = scope.add_messages(chat[:2], conversation="c")
    scope.delete(ids[0])
    assert scope.add_messages(chat, conversation="c")[0] == ids[1]
    assert [memory.text for memory in scope.list()] == ["Turn 1", "Turn 2"]
    assert len(scope.add_messages(chat, conversation="another")) == 3


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("Hello", "a message must be"),
        ({"content": "Hello"}, "role"),
        ({"role": "user", "content": 5}, "content"),
        ({"role": "user", "content": "Hello", "at": "soon"}, "ISO 8601"),
        ({"role": "user", "content": "Hello", "metadata": [1]}, "metadata"),
    ],
)
def test_one_bad_message_stores_none(scope, bad, cause):
    with pytest.raises(amvl.InvalidInput, match=f"message 1: .*{cause}"):
        scope.add_messages([{"role": "user", "content": "Fine"}, bad])
    assert scope.stats().count == 0

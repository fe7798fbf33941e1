"""An edited message replaces the old one, and what only looks like an edit replaces nothing."""

import chatting
import pytest
from chatting import assistant, user
from upstream import Raw, Text

start, chat = pytest.fixture(chatting.start), pytest.fixture(chatting.chat)

OLD, NEW = "I am allergic to peanuts", "I am allergic to shellfish"
OTHER = "Book a table for Friday"
NAMED, OPEN_WEBUI = {"X-AMVL-Conversation": "c1"}, {"X-OpenWebUI-Chat-Id": "c1"}
any_client = pytest.mark.parametrize(
    "headers", [{}, NAMED, OPEN_WEBUI], ids=["unnamed", "named", "Open WebUI"]
)


def talk(chat, history, text, headers, reply=None):
    """Says `text` after `history`, and returns the history that follows."""
    chat.upstream.script(Text(reply or f"Re: {text}"))
    answer = chat.say(*history, user(text), extra_headers=headers)
    return [*history, user(text), assistant(answer)]


def exchanges(*texts):
    return [each for text in texts for each in (text, f"Re: {text}")]


@any_client
def test_an_edit_replaces_the_message_and_its_reply(chat, headers):
    history = talk(chat, [], "Hi", headers)
    talk(chat, talk(chat, history, OLD, headers), OTHER, headers)
    talk(chat, history, NEW, headers)
    assert "peanuts" not in chat.prompt()
    assert chat.stored() == exchanges("Hi", OTHER, NEW)
    assert [memory.text for memory in chat.scope.list(state="expired")] == exchanges(OLD)
    chat.say(user("What am I allergic to?"))
    assert "shellfish" in chat.prompt() and "peanuts" not in chat.prompt()


@any_client
def test_editing_back_and_forth_leaves_the_last_wording_once(chat, headers):
    history = talk(chat, [], "Hi", headers)
    for text in (OLD, NEW, OLD, OLD, NEW, OLD):
        talk(chat, history, text, headers)
        assert chat.stored() == exchanges("Hi", text)


@any_client
def test_going_on_from_the_old_wording_brings_it_back(chat, headers):
    history = talk(chat, [], "Hi", headers)
    old_branch = talk(chat, history, OLD, headers)
    talk(chat, history, NEW, headers)
    talk(chat, old_branch, OTHER, headers)
    assert chat.stored() == exchanges("Hi", OLD, OTHER)


@any_client
def test_a_deleted_edit_does_not_come_back(chat, headers):
    history = talk(chat, [], "Hi", headers)
    for text in (OLD, NEW):
        talk(chat, history, text, headers)
    for memory in list(chat.scope.list(state=None))[2:]:
        chat.scope.delete(memory.id)
    talk(chat, history, NEW, headers)
    assert chat.stored() == exchanges("Hi")


def test_an_edit_that_is_not_stored_replaces_nothing(chat):
    history = talk(chat, [], "Hi", NAMED)
    talk(chat, history, OLD, NAMED)
    talk(chat, history, NEW, NAMED | {"X-AMVL-Remember": "false"})
    chat.upstream.script(Raw({}, status=500))
    chat.post(*history, user(NEW), headers=NAMED)
    assert chat.stored() == exchanges("Hi", OLD)


def test_an_edit_leaves_a_pin(chat):
    history = talk(chat, [], "Hi", NAMED)
    talk(chat, history, OLD, NAMED)
    chat.scope.update(list(chat.scope.list())[2].id, pinned=True)
    talk(chat, history, NEW, NAMED)
    assert chat.stored() == [*exchanges("Hi"), OLD, *exchanges(NEW)]


@pytest.mark.parametrize(("headers", "left"), [({}, [OLD, OTHER]), (NAMED, [OTHER])])
def test_wholly_other_words_replace_only_in_a_named_conversation(chat, headers, left):
    history = talk(chat, [], "Hi", headers)
    for text in (OLD, OTHER):
        talk(chat, history, text, headers)
    assert chat.stored() == exchanges("Hi", *left)


@pytest.mark.parametrize(("headers", "left"), [({}, [OLD]), (NAMED, [OLD]), (OPEN_WEBUI, [])])
def test_a_first_message_is_replaced_only_if_the_client_sends_history(chat, headers, left):
    for text in (OLD, NEW):
        talk(chat, [], text, headers)
    assert chat.stored() == exchanges(*left, NEW)


@pytest.mark.parametrize("before", [False, True])
def test_a_named_conversation_shows_that_it_sends_history_by_going_on(chat, before):
    history = talk(chat, [], OLD, NAMED)
    if before:
        talk(chat, history, OTHER, NAMED)
    history = talk(chat, [], NEW, NAMED)
    if not before:
        talk(chat, history, OTHER, NAMED)
    assert sorted(chat.stored()) == sorted(exchanges(NEW, OTHER))


@pytest.mark.parametrize("prompt", [f"Title this: {OLD}", "Which tool fits?"])
def test_a_clients_unknown_prompt_does_not_replace_the_first_message(chat, prompt):
    for text in (OLD, prompt):
        talk(chat, [], text, OPEN_WEBUI)
    assert OLD in chat.stored()


def test_a_tool_loop_is_not_history(chat):
    for text in (OLD, NEW):
        talk(chat, [], text, NAMED)
    chat.say(user(NEW), assistant(None), {"role": "tool", "content": "ok"}, extra_headers=NAMED)
    assert OLD in chat.stored()


@pytest.mark.parametrize("together", [False, True])
def test_two_conversations_that_open_alike_keep_their_turns(chat, together):
    history = talk(chat, [], "Hi", {})
    if together:
        talk(chat, [], "Hi", {})
    talk(chat, history, OLD, {})
    if not together:
        talk(chat, [], "Hi", {})
    talk(chat, history, NEW, {})
    talk(chat, history, "I am allergic to cats", {})
    assert {OLD, NEW} <= set(chat.stored())


@pytest.mark.parametrize("headers", [{}, NAMED])
def test_fixed_examples_before_each_message_are_not_history(chat, headers):
    for text in (OLD, NEW):
        talk(chat, [user("An example"), assistant("Its answer")], text, headers)
    assert chat.stored() == exchanges(OLD, NEW)


@any_client
def test_a_short_history_that_recurs_is_not_an_edit(chat, headers):
    history = []
    for text in (said := ["Hi", "yes", OLD, "yes", NEW]):
        history = talk(chat, history, text, headers, reply="ok")[-2:]
    assert chat.stored()[::2] == said


def test_another_speaker_at_the_same_place_is_not_an_edit(chat):
    history = talk(chat, [], "Hi", NAMED)
    for name, text in (("Marta", OLD), ("Jonas", NEW)):
        chat.say(*history, user(text) | {"name": name}, extra_headers=NAMED)
    assert {OLD, NEW} <= set(chat.stored())

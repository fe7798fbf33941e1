import pytest

from amvl.capture import is_background

HISTORY = "\n### Chat History:\n<chat_history>\nUSER: I live in Lyon\n</chat_history>"
TITLE = f"### Task:\nGenerate a concise title summarizing the chat history.{HISTORY}"


def user(content):
    return {"role": "user", "content": content}


@pytest.mark.parametrize(
    "text",
    [
        TITLE,
        f"### Task:\nGenerate 1-3 broad tags categorizing the main themes of the chat{HISTORY}",
        f"### Task:\nA task as an administrator reworded it.{HISTORY}\n",
        "### Task:\nYou are an autocompletion system. Continue the text in `<text>`\n#### Output:",
        "Your task is to reflect the speaker's likely facial expression through a fitting emoji.",
        "Provide a concise, 5-word-or-less title for the conversation, using title case",
        "Given the following... please reply with a title for the chat that is 3-4 words in length",
        'Result:\n<explicit_instructions type="summarize_task">\nThe current conversation is',
    ],
)
def test_a_clients_own_request_is_known_with_or_without_its_reply(text):
    assert is_background([user(text)])
    assert is_background([user([{"type": "text", "text": text}]), {"role": "assistant"}])


@pytest.mark.parametrize(
    "text",
    [
        "You are a professional conversation summarizer. Generate a concise title that captures",
        "Available Tools: []\n\nYour task is to choose and return the correct tool(s) from",
    ],
)
def test_some_are_known_by_their_system_prompt(text):
    assert is_background([{"role": "system", "content": text}, user("I live in Lyon")])


@pytest.mark.parametrize(
    "text",
    [
        "give me a title for my essay",
        "Generate a concise title for this conversation",
        "### Task:\nGenerate a concise title for my essay.\n### Output:\nJSON",
        "### Task:\nRespond to the user query using the provided context\n<context></context>\nHi",
        f"Why does my client send this?\n{TITLE}",
        None,
    ],
)
def test_a_persons_request_is_not(text):
    assert not is_background([{"role": "system", "content": "Be brief."}, user(text)])


def test_only_the_last_request_counts():
    assert not is_background([user(TITLE), {"role": "assistant", "content": "Lyon"}, user("Hi")])
    assert not is_background([])

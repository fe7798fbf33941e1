"""What must hold of the ranking, however its weights are fitted."""

import numpy as np
import pytest

NOTES = [
    "The boiler was serviced in the autumn",
    "I am allergic to penicillin",
    "The billing service logs in JSON",
    "My sister teaches the cello",
    "The checkout tests are flaky on the build server",
    "I prefer window seats on trains",
    "Deploys need a second reviewer",
    "The spare key is under the blue pot",
]


def chat(scope, name, *turns):
    roles = ("user", "assistant") * len(turns)
    messages = [{"role": role, "content": text} for role, text in zip(roles, turns, strict=False)]
    scope.add_messages(messages, conversation=name)


@pytest.mark.parametrize("speaker", [None, "user"])
@pytest.mark.parametrize(
    "query",
    [
        "kayak",
        "Where did I store the kayak over the winter?",
        "Suggest a weekend trip with my kayak",
        "What did you say about the kayak?",
        "What did Marta say about the Kayak?",
    ],
)
def test_a_matching_word_never_lowers_the_score_of_a_note(own, shared, query, speaker):
    own.add_many([*NOTES, {"text": "The ferry was late", "speaker": "Marta"}])
    own.add("The garage holds a kayak")
    dim = shared._engine.config.saved.dim
    vector = np.random.default_rng(0).normal(size=dim)  # The same, so that only the word differs.
    matching, other = (
        own.add(f"The shed holds a {thing}", vector=vector, speaker=speaker).id
        for thing in ("kayak", "ladder")
    )
    hits = {hit.memory.id: hit for hit in own.recall(query, k=20, learn=False)}
    earned = {id: hit.score - hit.parts.recency - hit.parts.repeat for id, hit in hits.items()}
    assert earned[matching] > earned[other]


@pytest.mark.parametrize("query", ["ZX-4471", "What is ZX-4471?", "where did ZX-4471 come up"])
def test_an_identifier_found_only_in_a_short_reply_comes_first(own, query):
    own.add_many([*NOTES, "Ticket ZX-9020 is about the login page"])
    chat(own, "bug", "Can you file the export bug?", "Filed as ZX-4471.", "Thanks", "Any time.")
    chat(own, "tea", "Which tea has the least caffeine?", "Rooibos has none at all.")
    assert own.recall(query, learn=False)[0].passage == "Filed as ZX-4471."


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("What breed is my dog?", "We adopted a beagle from the shelter"),
        ("Where did I go on holiday?", "I just got back from two weeks in Portugal"),
    ],
)
def test_a_turn_that_answers_beats_unrelated_notes(own, query, answer):
    own.add_many(NOTES)
    chat(own, "news", "Good morning", "Hello!", answer, "That is good to hear.")
    found = [hit.passage for hit in own.recall(query, k=20, learn=False)]
    assert found.index(answer) < min(map(found.index, NOTES))

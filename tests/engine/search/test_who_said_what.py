"""Sentences, roles, requests and follow-ups, with the default embedder."""

from dataclasses import astuple
from datetime import timedelta

import pytest
from kit import texts

import amvl

IN_PASSING = (
    "I have to get this spreadsheet to the auditors by five and the pivot table keeps dropping "
    "the March rows. My tortoise is called Admiral, by the way. Anyway, the totals in column F "
    "come out blank whenever I refresh, and the chart on the second sheet has lost its labels."
)
NO_DAIRY = "I'm lactose intolerant, so I avoid milk and cheese."
CHATS = [
    (IN_PASSING, "Extend the source range of the pivot table, then refresh it."),
    (NO_DAIRY, "Understood."),
    ("I'm afraid of heights and never go up towers.", "I'll bear that in mind."),
    ("Why do cats purr?", "Cats purr when they are content, and to soothe themselves."),
    ("The ferry to Mull leaves Oban at ten and costs nine pounds.", "Noted."),
    ("The pottery class meets in the old chapel and costs forty pounds.", "Noted."),
    ("Our staging database listens on port 6543.", "Thanks."),
    ("The bicycle shed has a padlock with the code 2291.", "Got it."),
    ("Name a good novel about the sea.", "Try The Cruel Sea by Nicholas Monsarrat."),
    ("Convert twelve miles to kilometres.", "That is about 19.3 kilometres."),
]
LOG = "\n".join(
    f"2025-06-18 09:14:{n:02} ERROR pool-{n % 4} staging database connection refused, retrying"
    for n in range(40)
)


def exchange(asked, answered):
    return [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]


@pytest.fixture(scope="module")
def chats(shared):
    scope = shared.scope("chats")
    for number, pair in enumerate(CHATS):
        at = scope.now() - timedelta(days=number + 1)
        scope.add_messages(exchange(*pair), conversation=f"chat {number}", at=at)
    return scope


def best(scope, query, **options):
    return scope.recall(query, learn=False, **options)[0]


@pytest.mark.parametrize("query", ["What is the name of my pet reptile?", "my tortoise's name"])
def test_a_fact_said_in_passing_is_found_with_its_whole_turn(chats, query):
    hits = chats.recall(query, learn=False)
    assert hits[0].passage == IN_PASSING
    assert texts(hits).count(IN_PASSING) == 1
    assert "Admiral" in chats.context(query, learn=False).text


def test_a_sentence_counts_for_more_than_the_passage_around_it(own):
    [whole] = own.add_messages([{"role": "assistant", "content": IN_PASSING}])
    [split] = own.add_messages([{"role": "user", "content": IN_PASSING}])
    hits = own.recall("What is the name of my pet reptile?", learn=False)
    meaning = {hit.memory.id: hit.parts.vector for hit in hits}
    assert meaning[split] > meaning[whole] + 0.1


@pytest.mark.parametrize("names", [({}, {}), ({"name": "Ann"}, {"name": "Quill"})])
def test_the_assistants_words_come_second_unless_they_are_asked_for(own, names):
    theirs = {"role": "user", "content": "A good tent for winter is the Hilleberg Soulo."}
    reply = {"role": "assistant", "content": "A good tent for winter is the Terra Nova Quasar."}
    [person] = own.add_messages([theirs | names[0]], conversation="one")
    [assistant] = own.add_messages([reply | names[1]], conversation="two")

    first, second = own.recall("Which tent is good for winter?", learn=False)
    assert (first.memory.id, second.memory.id) == (person, assistant)
    assert second.parts.speaker < first.parts.speaker

    first, second = own.recall("Which winter tent did you recommend to me?", learn=False)
    speaker = {hit.memory.id: hit.parts.speaker for hit in (first, second)}
    assert speaker[assistant] > -0.1 + speaker[person]


def test_what_the_assistant_recommended_is_found(chats):
    hits = chats.recall("Which book did you recommend to me?", k=2, learn=False)
    assert any("Monsarrat" in text for text in texts(hits))


def test_what_an_assistant_says_of_itself_is_never_valued(own):
    [reply] = own.add_messages([{"role": "assistant", "name": "Quill", "content": NO_DAIRY}])
    [said] = own.add_messages([{"role": "user", "name": "Ann", "content": NO_DAIRY}])
    hits = own.recall("Suggest a creamy dessert", learn=False)
    value = {hit.memory.id: hit.parts.value for hit in hits}
    assert value[reply] == 0 < value[said]


@pytest.mark.parametrize(
    ("asked", "needed"),
    [
        ("Suggest a creamy pudding for Sunday", "lactose"),
        ("Find me a hot air balloon ride", "heights"),
    ],
)
def test_a_request_finds_the_preference_that_bears_on_it(chats, asked, needed):
    [hit] = [hit for hit in chats.recall(asked, k=3, learn=False) if needed in hit.passage]
    assert hit.parts.value > 0


@pytest.mark.parametrize(
    "query",
    ["Suggest a pudding", "What did I say yesterday?", "ferry", "What did you tell me?", "你好"],
)
def test_the_parts_add_up_to_the_score(chats, query):
    hits = chats.recall(query, k=20, learn=False)
    assert len(hits) == 20
    for hit in hits:
        assert sum(astuple(hit.parts)) == pytest.approx(hit.score, abs=1e-4)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_use_does_not_change_a_score(own):
    used = own.add("The museum cafe closes at four")
    better = own.add("The museum cloakroom is in the basement, beside the lifts")

    def scores():
        hits = own.recall("Where is the museum cloakroom?", learn=False)
        return {hit.memory.id: hit.score for hit in hits}

    before = scores()
    for _ in range(20):
        own.feedback(used.id, useful=True)
    assert own.get(used.id).value > own.get(better.id).value
    assert scores() == pytest.approx(before)
    assert list(scores()) == [better.id, used.id]


def test_a_much_used_memory_stays_behind_the_newer_one(own):
    old = own.add("My desk is on the third floor", at=own.now() - timedelta(days=200))
    for _ in range(20):
        own.feedback(old.id, useful=True)
    new = own.add("My desk is on the fifth floor")
    assert best(own, "Which floor is my desk on?").memory.id == new.id


@pytest.mark.parametrize(
    ("topic", "needed"),
    [
        ("I'm thinking of taking the ferry to Mull", "nine"),
        ("Tell me about pottery class", "forty"),
    ],
)
def test_a_follow_up_is_read_with_its_history(chats, topic, needed):
    history = exchange(topic, "Of course. What would you like to know?")
    assert needed in best(chats, "How much does it cost?", history=history).passage
    assert needed in chats.context("And is it dear?", history=history, learn=False).text


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({}, "role"),
        ({"role": 5, "content": "hi"}, "role"),
        ({"role": "user", "content": 5}, "content"),
    ],
)
def test_a_malformed_message_in_history_is_named(chats, message, cause):
    with pytest.raises(amvl.InvalidInput, match=rf"history\[2\]: {cause} must be"):
        chats.recall("How much is it?", history=[*exchange("Hello", "Hi"), message])


def test_history_may_have_parts_and_tool_calls(chats):
    history = [
        {"role": "user", "content": [{"type": "text", "text": "I want the ferry to Mull"}]},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "content": "ok"},
    ]
    assert "ferry" in best(chats, "How much does it cost?", history=history).passage


def test_a_complete_question_is_not_led_astray_by_history(chats):
    history = exchange("I'm thinking of taking the ferry to Mull", "It is a fine crossing.")
    assert "2291" in best(chats, "What is the code for my bicycle shed?", history=history).passage


@pytest.mark.parametrize(
    "history",
    ["the ferry", {"role": "user", "content": "hi"}, ["the ferry"], [("user", "hi")], [None], 7],
)
def test_history_that_is_no_list_of_messages_is_refused(chats, history):
    for search in (chats.recall, chats.context):
        with pytest.raises(amvl.InvalidInput, match=r"history|message"):
            search("How much is it?", history=history)


@pytest.mark.parametrize("layout", ["{log}\n\n{question}", "{question}\n\n{log}"])
def test_a_question_beside_a_pasted_log_is_what_is_searched(chats, layout):
    query = layout.format(log=LOG, question="What is the padlock code for my bicycle shed?")
    assert "2291" in best(chats, query).passage


def test_a_pasted_log_is_the_subject_when_the_question_has_none(chats):
    assert "6543" in best(chats, f"{LOG}\n\nAny idea what is wrong here?").passage

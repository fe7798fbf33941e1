"""Endpoints name the reply's limit differently, and reasoning counts against it."""

import pytest
from condensing import fact, made, say
from upstream import Raw, Text

import amvl
from amvl.consolidation.llm import LlmError

FACT = "The user lives in Lyon."
USE_THE_NEWER = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."


def reply(message, finish="stop", **usage):
    return Raw({"choices": [{"finish_reason": finish, "message": message}], "usage": usage})


def limits(endpoint):
    return [{n: v for n, v in r.json.items() if n.startswith("max_")} for r in endpoint.requests]


def test_the_limit_has_the_name_that_most_endpoints_obey(endpoint):
    amvl.Llm(endpoint.url, "m")("Condense.", "text", 400)
    assert limits(endpoint) == [{"max_tokens": 400}]


def test_an_endpoint_that_wants_the_newer_name_gets_it_from_then_on(endpoint):
    endpoint.script(Raw({"error": {"message": USE_THE_NEWER}}, status=400), Text("a"), Text("b"))
    llm = amvl.Llm(endpoint.url, "m")
    assert [llm("Condense.", "text", 400) for _ in range(2)] == ["a", "b"]
    assert limits(endpoint) == [{"max_tokens": 400}, *[{"max_completion_tokens": 400}] * 2]


@pytest.mark.parametrize(
    "cut_off",
    [
        reply({"content": None}, "length"),
        reply({"content": "<think>Let me see"}, "length"),
        reply({"content": "Sh", "reasoning_content": "Let me see"}, "length"),
        reply({"content": "Sh"}, "length", completion_tokens_details={"reasoning_tokens": 399}),
    ],
)
def test_a_model_that_reasons_is_given_room_and_only_its_answer_is_kept(endpoint, cut_off):
    endpoint.script(cut_off, Text("<think>Let me see.</think> Short."), Text("Again."))
    llm = amvl.Llm(endpoint.url, "m")
    assert [llm("Condense.", "text", 400) for _ in range(2)] == ["Short.", "Again."]
    assert [limit["max_tokens"] for limit in limits(endpoint)] == [400, 4496, 4496]


def test_reasoning_without_end_fails(endpoint):
    endpoint.script(*[reply({"content": ""}, "length")] * 4)
    with pytest.raises(LlmError, match="reasoning"):
        amvl.Llm(endpoint.url, "m")("Condense.", "text", 400)
    assert len(endpoint.requests) == 3


def test_each_request_counts_what_its_reply_says_it_used(open_store, endpoint):
    endpoint.script(
        reply({"content": ""}, "length", total_tokens=2200),
        reply({"content": fact(FACT)}, total_tokens=3100),
    )
    store = open_store(llm=amvl.Llm(endpoint.url, "m"))
    say(store.scope("alice"), "I live in Lyon.")
    store.maintain()
    assert [memory.text for memory in made(store.scope("alice"), "fact")] == [FACT]
    assert store.vitals().llm_tokens == {"facts": 5300}


def test_room_for_reasoning_stays_under_the_cap(open_store, endpoint):
    endpoint.script(reply({"content": ""}, "length", total_tokens=2200))
    policy = amvl.Policy(llm_tokens_per_day=5000)
    store = open_store(policy=policy, llm=amvl.Llm(endpoint.url, "m"))
    say(store.scope("alice"), "I live in Lyon.")
    store.maintain()
    assert (len(endpoint.requests), store.vitals().jobs) == (1, {("facts", "over_cap"): 1})

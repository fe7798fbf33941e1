"""Whose memory a chat uses."""

import json
import random
import re
from base64 import urlsafe_b64encode

import chatting
import pytest
from chatting import FACT, PATH, QUESTION, user

start, chat = pytest.fixture(chatting.start), pytest.fixture(chatting.chat)

USER_FIELDS = ["user", "safety_identifier"]
USER_HEADERS = [
    "X-OpenWebUI-User-Id",
    "X-OpenWebUI-User-Jwt",
    "X-LiteLLM-End-User-Id",
    "X-LiteLLM-Customer-Id",
    "Helicone-User-Id",
]


def header_value(header, name):
    if not header.endswith("Jwt"):
        return name.encode()
    claims = urlsafe_b64encode(json.dumps({"sub": name}).encode()).rstrip(b"=")
    return b"e30.%s.c2ln" % claims


def naming(source, name):
    if source in USER_FIELDS:
        return {source: name}
    return {"headers": {source: header_value(source, name)}}


def refusal(reply):
    return reply.status_code, reply.json()["error"]["message"]


@pytest.mark.parametrize("source", [*USER_FIELDS, *USER_HEADERS])
def test_each_end_user_has_the_scope_of_their_name(chat, source):
    key = chat.served.key
    chat.post(user(FACT), key=key, **naming(source, "zoë"))
    chat.post(user(QUESTION), key=key, **naming(source, "q"))
    assert chat.upstream.requests[-1].json == {"messages": [user(QUESTION)]}
    chat.post(user(QUESTION), key=key, **naming(source, "zoë"))
    assert FACT in chat.prompt()
    assert chat.served.store.scopes() == ["q", "zoë"]


def test_scopes_are_all_searched_and_the_first_is_stored_in(chat):
    for name in "ab":
        chat.served.store.scope(name).add(f"{FACT} of {name}")
    for name, other in ("ab", "ba"):
        chat.post(user(QUESTION), key=chat.served.key, scopes=[f"{name}/1", name])
        assert f"Miso of {name}" in chat.prompt() and f"Miso of {other}" not in chat.prompt()
        assert chat.upstream.requests[-1].json.keys() == {"messages"}
        assert (len(chat.stored(name)), chat.stored(f"{name}/1")[0]) == (1, QUESTION)
    assert chat.served.store.scopes() == ["a", "a/1", "b", "b/1"]


def test_end_users_share_a_keys_scope_only_if_the_request_names_it(chat):
    status, message = refusal(chat.post(user(FACT), user="p"))
    assert status == 403 and "X-AMVL-Scope" in message and "key to every scope" in message
    assert chat.upstream.requests == []
    chat.post(user(FACT), user="p", headers={"X-AMVL-Scope": "default"})
    chat.post(user(QUESTION), user="q", scope="default")
    assert FACT in chat.prompt()


@pytest.mark.parametrize("scopes", [(), ("default", "b")])
@pytest.mark.parametrize("nobody", [{}, {"user": None}, {"user": ""}, {"user": " "}])
def test_a_chat_that_names_nobody_needs_a_key_to_one_scope(chat, scopes, nobody):
    status, message = refusal(chat.post(user(FACT), key=chat.served.new_key(*scopes), **nobody))
    assert status == 400
    assert "keys create --scope" in message and "ENABLE_FORWARD_USER_INFO_HEADERS" in message
    assert chat.upstream.requests == []
    assert chat.post(user(FACT), **nobody).status_code == 200


def test_what_is_unclear_is_refused_with_its_cause(chat):
    for fields, cause in [
        ({"user": "app", "safety_identifier": "p"}, "user and safety_identifier name different"),
        ({"user": "app", "headers": {"X-OpenWebUI-User-Id": "p"}}, "name different end users"),
        ({"user": {"id": "p"}}, "user must be text, not dict"),
        ({"user": True}, "user must be text, not bool"),
        ({"user": "p\ud83e"}, "half a surrogate pair"),
        ({"headers": {"X-OpenWebUI-User-Id": b"\xff"}}, "X-OpenWebUI-User-Id holds"),
        ({"headers": {"X-OpenWebUI-User-Jwt": "p"}}, "not a token"),
        ({"scope": "", "user": "p"}, "scope is empty"),
        ({"scopes": "a"}, "scopes must be a list"),
        ({"scopes": []}, "scopes must have from 1"),
        ({"scopes": ["a"], "scope": "a"}, "not both"),
        ({"scope": "a", "headers": {"X-AMVL-Scope": "b"}}, "two different scopes"),
    ]:
        status, message = refusal(chat.post(user(FACT), key=chat.served.key, **fields))
        assert status == 400 and cause in message
    mistyped = chat.served.http.post(f"{PATH}?scop=a", json={"messages": [user(FACT)], "user": "p"})
    assert "not 'scop'" in refusal(mistyped)[1]
    assert (chat.upstream.requests, chat.served.store.scopes()) == ([], [])


NAMES = ["p", "q", "7", "default"]
BLANK, ODD = [None, "", "  "], [True, 1.5, ["p"], {"id": "p"}]


def random_request(draw):
    """What it says of scopes and of end users, as (place, value) pairs."""
    scopes, users = [], []
    for place in draw.choices(
        ["scope", "scopes", "header", "query"], k=draw.choice([0, 0, 0, 1, 2])
    ):
        if place in ("header", "query") or place not in dict(scopes):
            several = draw.sample(NAMES, draw.randint(1, 3))
            scopes.append((place, several if place == "scopes" else several[0]))
    usual = draw.choice(NAMES)
    for place in draw.choices([*USER_FIELDS * 3, *USER_HEADERS], k=draw.choice([0, 1, 1, 2, 3])):
        others = [*NAMES, ""] if place in USER_HEADERS else [*NAMES, 7, *BLANK, *ODD]
        if place in USER_HEADERS or place not in dict(users):
            users.append((place, usual if draw.random() < 0.7 else draw.choice(others)))
    return scopes, users


def send(http, key, scopes, users, text):
    pairs = [*scopes, *users]
    body = {place: value for place, value in pairs if place in ("scope", "scopes", *USER_FIELDS)}
    headers = [(place, header_value(place, name)) for place, name in users if place in USER_HEADERS]
    headers += [("X-AMVL-Scope", name) for place, name in scopes if place == "header"]
    return http.post(
        PATH,
        json={"messages": [user(text)], **body},
        headers=[*headers, ("Authorization", f"Bearer {key}")],
        params=[("scope", name) for place, name in scopes if place == "query"],
    )


def permitted(reach, scopes, users):
    """The documented rule: the scopes that a request may use, or None if it must be refused."""
    values = [value for _, value in users if value not in BLANK]
    if "scopes" in dict(scopes):
        readings = [dict(scopes)["scopes"]] if len(scopes) == 1 else []
    elif scopes:
        readings = [[name] for name in {name for _, name in scopes}]
    elif values:
        clear = all(type(value) in (str, int) for value in values)
        readings = [[name] for name in set(map(str, values))] if clear else []
    else:
        readings = [[name] for name in reach]
    if len(readings) != 1 or (reach and not set(readings[0]) <= set(reach)):
        return None
    return readings[0]


@pytest.mark.parametrize("seed", [1, 2])
def test_no_end_users_words_reach_a_prompt_that_the_rule_forbids(chat, seed):
    draw = random.Random(seed)
    reaches = [(), ("p",), ("default",), ("p", "q"), ("default", "q", "7")]
    keys = [((), chat.served.key), *((reach, chat.served.new_key(*reach)) for reach in reaches)]
    home, recalled, refused = {}, 0, 0
    for n in range(150):
        (reach, key), (scopes, users) = draw.choice(keys), random_request(draw)
        allowed, before = permitted(reach, scopes, users), len(chat.upstream.requests)
        reply = send(chat.served.http, key, scopes, users, f"The code of my locker is zq{n}")
        case = (reach, scopes, users)
        if allowed is None:
            assert reply.status_code in (400, 403) and len(chat.upstream.requests) == before, case
            refused += 1
            continue
        assert reply.status_code == 200, case
        home[n], request = allowed[0], chat.upstream.requests[-1]
        seen = set(map(int, re.findall(r"zq(\d+)", chat.prompt())))
        assert {home[each] for each in seen} <= set(allowed), case
        assert request.json.keys() == {"messages"} and "?" not in request.path
        assert not any(header.lower() in request.headers for header in USER_HEADERS)
        recalled += len(seen) > 1
    assert min(recalled, refused) > 30
    stored = {
        int(number): name
        for name in chat.served.store.scopes()
        for number in re.findall(r"zq(\d+)", " ".join(chat.stored(name)))
    }
    assert stored == home

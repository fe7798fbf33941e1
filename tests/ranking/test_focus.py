"""Follow-ups and pasted text. The examples are model-labelled."""

import pytest

from amvl.ranking.focus import EQUAL, FAINT, MOST_CHARS, Focus, focus

TOPIC = "Help me find a hotel in Seville for my mother."
CHAT = [("user", TOPIC), ("assistant", "I can suggest three in the old town.")]

PASTES = {
    "log": "\n".join(f"2026-06-17 09:{n:02}:11 WARN mailer timeout, retrying" for n in range(9)),
    "huge log": "Jun 17 09:00:11 sshd[41]: connection closed by peer\n" * 30_000 + "exit 1",
    "plain log": "worker started\nconnecting to the database\nconnection refused\ngiving up",
    "query": "SELECT name, total\nFROM orders\nWHERE total > 10\nORDER BY total DESC",
    "trace": 'Traceback (most recent call last):\n  File "app.py", line 3, in <module>\n'
    "    total = int(row)\nValueError: invalid literal for int() with base 10",
    "table": "| item | cost |\n|---|---|\n| flour | 2.10 |\n| sugar | 1.80 |\n| butter | 3.40 |",
    "csv": "name,city,plan\nacme,Leeds,gold\nglobex,York,silver\ninitech,Bath,gold",
    "fenced": "```\nfor each row in the file\nprint the total of the row and go to the next\n```",
    "code": "function total(rows) {\n  return rows.reduce((sum, row) => sum + row.cost, 0);\n}",
    "email": "From: office@example.com\nSubject: Lease\n\nThe lease ends soon.\n\n"
    "Can you confirm that you will renew?\n\nKind regards,\nThe office",
    "letter": "Dear tenant,\n\nThe water will be off all day for repairs.\n\nThanks,\nThe office",
    "notice": "Dear guest,\nThe pool is closed on Monday.\nTowels are at the desk.\n"
    "Thanks for your patience,\nThe hotel",
    "unsigned": "Hello,\nYour parcel is held at the depot.\nPlease bring some ID.\nDelivery team",
    "json": '{"rows": [' + ", ".join(f'{{"id": {n}, "ok": false}}' for n in range(20)) + "]}",
}


@pytest.mark.parametrize(
    "text",
    [
        "Great, go ahead and pick the best one",
        "And my sister?",
        "what about Friday?",
        "Is it near the cathedral?",
        "Book the second one for two nights",
        "Does she need a visa?",
        "Something with a pool instead",
        "What's the price?",
        "Sounds good, reserve the second for next weekend",
        "Can you narrow it down to two?",
        "Can you compare the prices?",
        "How early should we reserve it?",
        "Which can take a wheelchair?",
        "Is there a reason we wouldn't book it?",
        "why?",
        "¿Y mi hermana?",
        "那周五呢？",
    ],
)
def test_a_follow_up_takes_the_topic(text):
    main, background, weight = focus(text, CHAT)
    assert (main, background) == (text, TOPIC)
    assert weight > FAINT


@pytest.mark.parametrize(
    "text",
    [
        "Where is my bike?",
        "Thanks. What did the dentist say about my tooth?",
        "Is there a pharmacy near my office?",
        "What am I doing this weekend?",
        "Is it safe to take ibuprofen with coffee?",
        "My laptop charger broke, where did I buy it?",
        "Unrelated, but is that parcel here yet?",
        "And where did I leave my passport?",
        "How long does my passport last before it expires?",
        "Write a cleanup job for old sessions",
        "¿Dónde dejé las llaves del coche ayer?",
    ],
)
def test_a_complete_message_ignores_the_history(text):
    assert focus(text, CHAT) == Focus(text)


def test_a_chain_of_follow_ups_reaches_the_turn_that_set_the_topic():
    chat = [("user", "Where is my bike?"), ("assistant", "At the library."), *CHAT]
    chat += [("user", "What about Friday?"), ("assistant", "What is your budget?")]
    chat += [("user", "Around 200 euros a night"), ("assistant", "Two fit."), ("user", "ok")]
    expected = f"{TOPIC} What about Friday? Around 200 euros a night"
    assert focus("Book it", chat).background == expected
    assert focus("Book it", [*chat, ("user", "Book it")]).background == expected


def test_the_assistant_sets_the_topic_if_the_user_has_not():
    chat = [("user", "Hi"), ("assistant", "Shall I renew your passport?")]
    assert focus("Yes please", chat).background == chat[1][1]


@pytest.mark.parametrize("layout", ["{q}\n\n{p}", "{p}\n\n{q}", "{q}\r\n{p}", "{p}\n{q}"])
@pytest.mark.parametrize("kind", PASTES)
def test_the_question_beside_a_paste_is_the_main_text(kind, layout):
    own, pointing = "Where did I leave my bike?", "have we seen this before?"
    apart, about = (focus(layout.format(q=q, p=PASTES[kind])) for q in (own, pointing))
    assert (apart.main, about.main) == (own, pointing)
    assert apart.weight <= FAINT < EQUAL <= about.weight
    assert about.background[:20] == PASTES[kind][:20]


def test_only_the_part_that_asks_can_point_at_a_paste():
    log = PASTES["log"]
    assert focus(f"{log}\nWhile that runs, where is my bike?").weight == FAINT
    assert focus(f"The mailer is stuck again, any idea why?\n{log}").weight >= EQUAL
    assert focus(f"Draft a reply\n\n{PASTES['email']}").weight >= EQUAL


def test_a_paste_on_the_same_line():
    assert focus(f"Why does this fail? {PASTES['json']}").main == "Why does this fail?"
    assert focus(f"{PASTES['json']} Where is my bike?").main == "Where is my bike?"


@pytest.mark.parametrize(
    "text",
    [
        "What changed in v3.12.0 (2026-06-17)?",
        "We moved house last spring, and the garden is still bare. " * 6 + "\n\nWhat can I plant?",
        "Hi there,\n\nMy knee has hurt since the race, mostly on stairs at work.\n\nAny advice?",
        "A: I slept badly again last night.\nB: Was it the noise?\nA: No, the heat.\nB: Why?",
        "用户：我最近总是睡不好，晚上一直在想工作上的事情。\n助手：压力很大吗？\n" * 3
        + "用户：怎么办？",
        "Plan a trip with:\n  - two nights in a quiet town by the sea\n  - no flights, and no car",
        "Plan one with:\n- a quiet town\n- sea views at the hotel\n- no flights\n- no car hire",
        PASTES["log"],
        PASTES["email"],
        "",
    ],
)
def test_other_text_stays_whole(text):
    assert focus(text) == Focus(text)


@pytest.mark.parametrize("unit", ["a", " ", "\n", "a,", "? ", "```", "1:", "so "])
def test_only_the_ends_of_a_huge_text_are_read(unit):
    text = unit * (2_000_000 // len(unit))
    main, background, _ = focus(text, [("user", text)])
    assert len(main) + len(background) <= MOST_CHARS + 1

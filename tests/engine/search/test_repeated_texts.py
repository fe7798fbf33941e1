"""Repeats give up their places in the results, and texts that only look alike keep theirs."""

from dataclasses import astuple
from datetime import timedelta

import pytest
from kit import texts

OTHERS = ["The ferns prefer rainwater", "The watering can is behind the shed", "Buy stamps"]


def say(scope, lines):
    """Each in a conversation of its own, a day after the last. The last is said yesterday."""
    return scope.add_many(
        {"text": text, "speaker": "user", "conversation": f"{text} {n}"}
        | {"at": scope.now() - timedelta(days=len(lines) - n)}
        for n, text in enumerate(lines)
    )


def test_the_newest_repeat_stands_for_the_rest(own):
    say(own, OTHERS)
    ids = say(own, ["Remember to water the ferns"] * 30)
    hits = own.recall("water the ferns", k=4, learn=False)
    assert sorted(texts(hits)) == sorted(["Remember to water the ferns", *OTHERS])
    assert ids[-1] in [hit.memory.id for hit in hits]
    assert own.context("water the ferns", learn=False).text.count("Remember") == 1


def test_the_other_repeats_go_last_and_their_parts_say_why(own):
    say(own, ["Remember to water the ferns"] * 5 + OTHERS)
    hits = own.recall("water the ferns", k=8, learn=False)
    assert [hit.parts.repeat < 0 for hit in hits] == [False] * 4 + [True] * 4
    for hit in hits:
        assert sum(astuple(hit.parts)) == pytest.approx(hit.score, abs=1e-4)


def test_the_repeat_of_the_day_asked_for_stands_for_the_rest(own):
    ids = say(own, ["Watered the ferns"] * 10)
    hits = own.recall("Did I water the ferns on 12 June?", learn=False)
    assert hits[0].memory.id == ids[-6]


def test_a_question_asked_often_leaves_room_for_its_answer(own):
    say(own, ["The stopcock is under the stairs", *["Where is the stopcock?"] * 25])
    hits = own.recall("Where is the stopcock?", k=2, learn=False)
    assert "The stopcock is under the stairs" in texts(hits)


def test_rewordings_take_two_places_at_most(own):
    rewordings = [
        "Please water the ferns on the balcony",
        "Water the ferns on the balcony, please",
        "Please do water the ferns on the balcony",
        "Please water all the ferns on the balcony",
        "Please do water all the ferns out on the balcony",
    ]
    say(own, OTHERS + rewordings)
    found = texts(own.recall("watering the balcony ferns", k=5, learn=False))
    assert set(OTHERS) <= set(found)
    assert found[0] in rewordings


@pytest.mark.parametrize(
    ("pattern", "details"),
    [
        ("The invoice for the roof repair came to {} pounds", ["410", "420", "430", "440"]),
        ("The spare key to the village hall is with {} this month", ["Ann", "Ben", "Cat", "Dev"]),
        ("The roof of the village hall is {} insured against storms", ["", "not", "never"]),
        ("The nightly job on the cluster ended with {}", ["ERR_41", "ERR_42", "ERR_43"]),
        ("The train to Leeds leaves at {}", [f"{hour:02}:15" for hour in range(6, 18)]),
        ("{} train to Leeds from the main station", ["08:15", "09:40", "17:05"]),
        ("the nightly backup of the orders database {}", ["succeeded", "failed", "started"]),
        ("take {} tablets in the morning with food", ["two", "three", "four"]),
        ("the spare key {} is in the drawer", ["for the shed", "for the loft", "for the van", ""]),
        ("{} twenty pounds for lunch", ["Ann owes Ben", "Ben owes Ann"]),
        ("the heating in the village hall is {} at night", ["on", "off", "up", "down"]),
        ("take the tablets {} dinner with some water", ["before", "after", "during"]),
        ("{} is bringing the tent for the trip", ["Will", "May", "He", "She"]),
        ("The freezer in the cellar is at {} degrees", ["5", "-5"]),
    ],
)
def test_texts_that_differ_in_a_detail_are_no_repeats(own, pattern, details):
    lines = [pattern.format(detail) for detail in details]
    say(own, lines + OTHERS)
    hits = own.context(pattern.format(""), learn=False).hits
    assert set(lines) <= set(texts(hits))


def test_the_same_words_from_two_people_are_no_repeats(own):
    own.add_many({"text": "I can drive on Saturday", "speaker": name} for name in ("Ann", "Ben"))
    hits = own.context("Who can drive on Saturday?", learn=False).hits
    assert {hit.memory.speaker for hit in hits} == {"Ann", "Ben"}


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("[{:02}:30] Checked the greenhouse vents and all is well", 4),
        ("Round of {:02}:30. Look at the greenhouse vents, and say if any of them needs work.", 20),
    ],
)
def test_a_scheduled_message_is_a_repeat_whatever_its_clock(own, pattern, count):
    say(own, lines := [pattern.format(hour) for hour in range(count)])
    found = texts(own.context("greenhouse vents", learn=False).hits)
    assert lines[-1] in found
    assert len(found) <= 2

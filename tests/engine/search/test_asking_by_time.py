"""Queries that name a time. Today is Wednesday 18 June 2025."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
from kit import filler, texts

import amvl

DIARY = {
    "2025-02-11": "Repotted the lemon tree",
    "2025-03-14": "Sanded the kitchen table",
    "2025-05-02": "Swam across the reservoir",
    "2025-05-05": "Tuned the piano",
    "2025-05-20": "Cleared the gutters",
    "2025-05-28": "Sold the old canoe",
    "2025-06-10": "Baked a plum tart",
    "2025-06-13": "Painted the garden gate",
    "2025-06-16": "Mended a puncture",
    "2025-06-17": "Visited the planetarium",
    "2025-06-18": "Defrosted the freezer",
}
SYDNEY_MORNING = datetime.fromisoformat("2025-06-10T07:30+10:00")  # Still the 9th in UTC.


def on(day):
    return datetime.fromisoformat(f"{day}T10:00Z")


@pytest.fixture(scope="module")
def diary(shared):
    scope = shared.scope("diary")
    scope.add_many({"text": text, "at": on(day)} for day, text in DIARY.items())
    return scope


@pytest.mark.parametrize(
    ("when", "days"),
    [
        ("yesterday", ["06-17"]),
        ("today", ["06-18"]),
        ("the day before yesterday", ["06-16"]),
        ("last Friday", ["06-13"]),
        ("three weeks ago", ["05-28"]),
        ("in March", ["03-14"]),
        ("on 2 May", ["05-02"]),
        ("last week", ["06-10", "06-13"]),
        ("between 4 May and 22 May", ["05-05", "05-20"]),
        ("from February to March", ["02-11", "03-14"]),
    ],
)
def test_what_was_said_then_comes_first(diary, when, days):
    query, expected = f"What did I do {when}?", {DIARY[f"2025-{day}"] for day in days}
    assert set(texts(diary.recall(query, k=len(days), learn=False))) == expected
    assert expected <= set(texts(diary.context(query, learn=False).hits))


def test_a_named_day_beats_the_days_after_it(own):
    meals = ["Had lentil soup", "Ate a tuna sandwich", "Made an omelette", "Shared a pizza"]
    own.add_many(
        {"text": meal, "at": on("2025-04-07") + timedelta(days=n)} for n, meal in enumerate(meals)
    )
    for day, meal in enumerate(meals, 7):
        assert own.recall(f"What was lunch on {day} April?", learn=False)[0].passage == meal


def test_yesterday_is_not_matched_as_a_word(own):
    own.add("Yesterday I oiled the hinges", at=on("2025-01-20"))
    own.add("Picked the first strawberries", at=on("2025-06-17"))
    first, second = own.recall("What did I do yesterday?", learn=False)
    assert "strawberries" in first.passage
    assert (second.parts.keyword, second.parts.time) == (0, 0)


@pytest.mark.parametrize("query", ["What did we discuss last time?", "Recap our last conversation"])
def test_last_time_is_the_conversation_before_this_one(own, query):
    hours_ago = {"Explain mortgage rates": 960, "Teach me beekeeping": 72, "Write a sonnet": 0.1}
    for said, hours in hours_ago.items():
        message = {"role": "user", "content": said}
        own.add_messages([message], conversation=said, at=own.now() - timedelta(hours=hours))
    assert texts(own.context(query, learn=False).hits) == ["Teach me beekeeping"]


def test_last_week_in_a_memory_counts_from_when_it_was_said(own):
    march = own.add("Last week I climbed Snowdon", at=on("2025-03-12"))
    june = own.add("Last week I rowed to Henley", at=on("2025-06-17"))
    for when, then in [("between 3 and 9 March", march), ("last week", june)]:
        first, second = own.recall(f"What did I do {when}?", learn=False)
        assert first.memory.id == then.id
        assert first.parts.time > 0 == second.parts.time


def test_a_memory_is_of_the_day_on_which_its_own_clock_stood(own):
    swim = own.add("Swam at Bondi", at=SYDNEY_MORNING)
    own.add("Bought a kettle", at=SYDNEY_MORNING - timedelta(days=1))
    assert (swim.at, swim.at.utcoffset(), swim.utc_offset) == (SYDNEY_MORNING, timedelta(), 600)
    assert own.recall("What did I do on 10 June?", learn=False)[0].memory.id == swim.id
    assert "[2025-06-10] Swam" in own.context("Bondi", learn=False).text
    for zone in ("UTC", "utc"):
        assert "[2025-06-09] Swam" in own.context("Bondi", timezone=zone, learn=False).text


@pytest.mark.parametrize(
    ("zone", "expected", "printed"),
    [
        ("UTC", "Waxed the skis", "2025-06-17"),
        ("Pacific/Kiritimati", "Fed the hens", "2025-06-18"),
        ("+14:00", "Fed the hens", "2025-06-18"),
        (timezone(timedelta(hours=14)), "Fed the hens", "2025-06-18"),
    ],
)
def test_yesterday_is_that_of_the_zone_given(own, zone, expected, printed):
    own.add("Waxed the skis", at=datetime(2025, 6, 17, 3, tzinfo=UTC))
    own.add("Fed the hens", at=datetime(2025, 6, 18, 3, tzinfo=UTC))
    block = own.context("What did I do yesterday?", timezone=zone, learn=False)
    assert block.hits[0].passage == expected
    assert f"[{printed}] {expected}" in block.text


@pytest.mark.parametrize("zone", ["Europe/Atlantis", "Europe", "+25:00", "10:00", "", "a\0", 10])
def test_a_zone_that_is_none_is_refused(diary, zone):
    for search in (diary.recall, diary.context):
        with pytest.raises(amvl.InvalidInput, match="timezone"):
            search("yesterday", timezone=zone)


def test_a_memory_with_no_time_is_not_dated_by_anothers_offset(own):
    own.add("Landed in Auckland", at=datetime.fromisoformat("2024-01-01T10:00+13:00"))
    own.add("Bought a canoe")
    assert "[2025-06-18] Bought" in own.context("canoe", learn=False).text


def test_offsets_survive_an_update_an_export_and_an_import(open_store, tmp_path):
    first = open_store(target=str(tmp_path / "first.db"))
    scope, given = first.scope("alice"), ["+10:00", "-03:30", "+05:45", "+00:00"]
    ids = scope.add_many(
        {"text": f"note {n}", "at": datetime.fromisoformat(f"2024-06-10T01:30{offset}")}
        for n, offset in enumerate(given)
    )
    scope.add("said with no time")
    scope.update(ids[0], "note corrected")
    first.export(tmp_path / "out.jsonl")
    amvl.import_file(second := open_store(), tmp_path / "out.jsonl")
    copied = list(second.scope("alice").list())
    assert [memory.utc_offset for memory in copied] == [600, -210, 345, 0, None]
    assert [memory.at for memory in copied] == [memory.at for memory in scope.list()]
    assert "[2024-06-10] note corrected" in second.scope("alice").context("corrected").text


def test_a_named_day_beats_near_identical_memories_of_later_days(own):
    lunches = [f"Lunch was a {kind} sandwich" for kind in ("tuna", "egg", "ham", "cheese", "beef")]
    own.add_many(
        {"text": text, "at": on("2025-06-02") + timedelta(days=n)} for n, text in enumerate(lunches)
    )
    for day, lunch in enumerate(lunches, 2):
        for query in (f"What was lunch on {day} June?", f"Which sandwich did I eat on June {day}?"):
            assert own.recall(query, learn=False)[0].passage == lunch


def test_an_old_offset_does_not_move_today(own):
    own.add("Lunch was soup", at=on("2025-06-17"))
    own.add("Lunch was pasta", at=on("2025-06-18"))
    own.add("Landed in Auckland", at=datetime.fromisoformat("2019-01-05T09:00+13:00"))
    for day, lunch in [("yesterday", "Lunch was soup"), ("today", "Lunch was pasta")]:
        assert own.recall(f"What was lunch {day}?", learn=False)[0].passage == lunch


def test_a_day_of_an_old_trip_is_found_by_its_own_clock_in_a_large_scope(own):
    own.add_many({"text": text, "at": on("2025-06-01")} for text in filler(600))
    own.add("Swam at Bondi", at=SYDNEY_MORNING.replace(year=2021))
    assert own.recall("What happened on 10 June 2021?", learn=False)[0].passage == "Swam at Bondi"


def test_a_recent_offset_sets_today_whatever_was_stored_after_it(own):
    own.add("Fed the hens", at=datetime.fromisoformat("2025-06-18T09:00+13:00"))  # Now the 19th.
    own.add("Waxed the skis", at=datetime.fromisoformat("2025-06-17T09:00+13:00"))
    own.add("Toured the Louvre", at=on("2019-01-05"))
    own.add("Owns a canoe")
    assert own.recall("What did I do yesterday?", learn=False)[0].passage == "Fed the hens"


def test_the_day_asked_about_beats_an_old_note_with_the_same_verb(open_store, clock) -> None:
    scope = open_store(embedder="default").scope("a")
    scope.add_many(f"Shelf {number} holds spare cables" for number in range(200))
    scope.add("Yesterday we agreed to repaint the lobby")
    clock.advance(days=90)
    wanted = scope.add("We went with the cheaper supplier")
    clock.advance(days=1)
    assert scope.recall("What did we agree yesterday?")[0].memory.id == wanted.id

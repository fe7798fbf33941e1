import random
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from amvl._util.times import DAY, EARLIEST, LATEST, to_datetime, to_micros
from amvl.text.time import Told, asks_when, grammar, index_terms, period, told, wants_latest

OSLO = ZoneInfo("Europe/Oslo")
NOW = datetime(2026, 6, 17, 15, tzinfo=OSLO)  # A Wednesday.


def rows(table):
    return [[cell.strip() for cell in line.split("|")] for line in table.strip().splitlines()]


def spelled(query, now=NOW):
    """Each span as `start end`, leaving out midnight and the year 2026."""

    def moment(micros):
        local = to_datetime(micros).astimezone(now.tzinfo)
        return local.isoformat()[:16].removesuffix("T00:00").removeprefix("2026-")

    return [f"{moment(start)} {moment(end)}" for start, end in period(query, now).spans]


PERIODS = """
what did I say yesterday? | 06-16 06-17
Yesterday's meeting | 06-16 06-17
yesterday afternoon | 06-16T12:00 06-16T18:00
last night | 06-16T18:00 06-17T06:00
this morning | 06-17 06-17T12:00
what did we do today | 06-17 06-18
the day before yesterday | 06-15 06-16
the night before last | 06-15T18:00 06-16T06:00
the week before last | 06-01 06-08
last Friday | 06-12 06-13
last Monday | 06-15 06-16 | 06-08 06-09
who did I meet on Tuesday | 06-16 06-17
who did I meet on Wednesday | 06-10 06-11 | 06-17 06-18
what was the book I read on Sat? | 06-13 06-14
Tuesday last week | 06-09 06-10
the Friday before last | 06-05 06-06
three weeks ago | 05-24 05-31
a fortnight ago | 05-31 06-07
2 days ago | 06-15 06-16
twenty-one days ago | 05-25 05-30
a couple of days ago | 06-14 06-16
two or three days back | 06-14 06-16
two months ago | 04-01 05-03
a year ago | 2024-12-17 2025-12-18
a year ago today | 2025-06-17 2025-06-18
two hours ago | 06-17T12:30 06-17T13:30
the other day | 06-10 06-17
last week | 06-08 06-15
last month | 05-01 06-01
last weekend | 06-13 06-15
what did I do over the weekend | 06-13 06-15
last year | 2025-01-01 01-01
last quarter | 01-01 04-01
this week | 06-15 06-22
earlier this month | 06-01 06-18
at the end of last month | 05-21 06-01
the past two weeks | 06-03 06-18
in the last 24 hours | 06-16T15:00 06-17T15:00
this time last year | 2025-06-03 2025-07-02
last summer | 2025-06-01 2025-09-01
last winter | 2025-12-01 03-01
last May | 05-01 06-01
March last year | 2025-03-01 2025-04-01
March 2024 | 2024-03-01 2024-04-01
Q3 2025 | 2025-07-01 2025-10-01
the first half of 2025 | 2025-01-01 2025-07-01
the last week of May 2026 | 05-25 06-01
in 2023 | 2023-01-01 2024-01-01
in 2026-03 | 03-01 04-01
since April | 04-01 06-18
since last week | 06-08 06-18
after 4 March | 03-05 06-18
the day after 4 March 2026 | 03-05 03-06
the week of March 4, 2026 | 03-02 03-09
between March and May 2025 | 2025-03-01 2025-06-01
between 4 and 9 March 2026 | 03-04 03-10
March 4-9, 2026 | 03-04 03-10
what did I do from Monday to Tuesday | 06-15 06-17
from 2026-03-04 to 2026-03-09 | 03-04 03-10
from 2019 to 2021 | 2019-01-01 2022-01-01
2026-03-04 | 03-04 03-05
at 2026-03-04T10:00:00Z | 03-04 03-05
Mar. 4, 2026 | 03-04 03-05
4-Mar-2026 | 03-04 03-05
25/03/2026 | 03-25 03-26
3/25/26 | 03-25 03-26
4.3.2026 | 03-04 03-05
04/03/2026 | 03-04 03-05 | 04-03 04-04
what happened on the 4th? | 06-04 06-05
last Christmas | 2025-12-25 2025-12-26
New Year's Eve 2024 | 2024-12-31 2025-01-01
yesterday or last Friday | 06-16 06-17 | 06-12 06-13
what do I have on tomorrow? | 06-18 06-19
what do I have on Friday? | 06-19 06-20
what did I plan for Friday? | 06-19 06-20
any plans next week? | 06-22 06-29
the Friday before 15 July 2023 | 2023-07-14 2023-07-15
the weekend after 4 March 2026 | 03-07 03-09
two weeks before 4 March 2026 | 02-15 02-22
two Fridays ago | 06-05 06-06
three summers ago | 2023-06-01 2023-09-01
Thanksgiving 2025 | 2025-11-27 2025-11-28
year to date | 01-01 06-18
the 3rd of last month | 05-03 05-04
Friday the 5th | 06-05 06-06
what is my note from Monday | 06-15 06-16
remind me about Monday's meeting | 06-15 06-16
can you summarise this week | 06-15 06-22
book it for 3 July 2026 | 07-03 07-04
"""
YEARLESS = """
in March | 03-01 04-01
what did I do in may | 05-01 06-01
early May | 05-01 05-11
mid-March | 03-11 03-21
in December | 2025-12-01 01-01
in the summer | 06-01 09-01
Q1 | 01-01 04-01
4 March | 03-04 03-05
Mar 4th | 03-04 03-05
the twenty-first of May | 05-21 05-22
on 3 may we met | 05-03 05-04
Wednesday, March 4 | 03-04 03-05
on 25/3 | 03-25 03-26
on Valentine's Day | 02-14 02-15
between November and February | 2025-11-01 03-01
from May to July | 05-01 08-01
my March trip | 03-01 04-01
what do you know about my trip in March | 03-01 04-01
what is on 3 July? | 07-03 07-04
"""
NO_PERIOD = """
May I ask something? | ask April | an email from June | after April left | in April's house
a second opinion | I sat down | in the sun | my last name | this may help | option 2 may fail
version 1.2.26 | version 4.3.2026 | 10.0.0.1 | model-2024-08-06 | in 2048 bytes | port 2020
add 3/4 cup | on the 4th floor | beans in Spring Boot | they march on | every Friday | on Fridays
Black Friday deals | the last day of the trip | our last night | I ran it in two days | good morning
book it for next Friday | book a table on Friday | remind me tomorrow | what should I cook tonight?
between 2000 and 2048 bytes | over 2000 | at the last minute | I walked past May | 5 days back then
can you move it to Friday? | write a post about tomorrow | the day before the wedding
a Friday night takeaway | we saw Tomorrow Never Dies | play Yesterday by ear
30 February | 2026-13-45 | a Christmas tree | twice a week | three days | ² May | ٣ days ago
"""


@pytest.mark.parametrize("row", rows(PERIODS), ids=lambda row: row[0])
def test_a_query_names_exactly_these_spans(row):
    assert spelled(row[0]) == row[1:]


@pytest.mark.parametrize(("query", "first"), rows(YEARLESS))
def test_a_date_without_a_year_has_a_span_in_eight_years(query, first):
    spans = spelled(query)
    assert (spans[0], len(set(spans))) == (first, 8)


@pytest.mark.parametrize("query", [query for row in rows(NO_PERIOD) for query in row])
def test_look_alikes_and_requests_name_no_period(query):
    assert period(query, NOW) is None


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("on 2023-05-07", "2023-05-07 2023-05-08"),
        ("on May 7th, 2023", "2023-05-07 2023-05-08"),
        ("the 7th of May 2023", "2023-05-07 2023-05-08"),
        ("May 2023", "2023-05-01 2023-06-01"),
        ("what happened in March?", "03-01 04-01"),
        ("may I ask about 3 June", "06-03 06-04"),
        ("during 2021", "2021-01-01 2022-01-01"),
    ],
)
def test_a_named_date_is_a_period(query, first):
    assert spelled(query)[0] == first


@pytest.mark.parametrize(
    "query",
    ["May I?", "ask April", "port 2023", "2023-13-01", "2023-00-10", "2023-05-00", "0000-01-01"],
)
def test_other_text_names_no_date(query):
    assert period(query, NOW) is None


@pytest.mark.parametrize(
    ("query", "plain"),
    [
        ("Which job did I start in March?", "in March"),
        ("What did we start last week?", "last week"),
        ("Which contracts did we end last year?", "last year"),
        ("the invoice from end March", "in late March"),
        ("at the start of last month", "early last month"),
        ("what did I eat yday", "yesterday"),
        ("What did I eat Yesterday?", "yesterday"),
        ("Did I have a Monday meeting?", "on Monday"),
    ],
)
def test_two_wordings_name_the_same_period(query, plain):
    assert spelled(query) == spelled(plain) != []


def test_before_has_no_beginning_and_the_words_are_as_written():
    found = period("Where did I live before March 2020?", NOW)
    assert found.spans == [(EARLIEST, to_micros(datetime(2020, 3, 1, tzinfo=OSLO)))]
    assert found.words == "before March 2020"


def test_the_zone_decides_seasons_and_the_likelier_order_of_figures():
    sydney, chicago = ZoneInfo("Australia/Sydney"), ZoneInfo("America/Chicago")
    assert spelled("last summer", NOW.astimezone(sydney)) == ["2025-12-01 03-01"]
    assert spelled("04/03/2026", NOW.astimezone(chicago))[0] == "04-03 04-04"


@pytest.mark.parametrize(
    ("query", "month", "day", "hours"),
    [("yesterday", 3, 30, 23), ("yesterday", 10, 26, 25), ("the past 24 hours", 3, 29, 24)],
)
def test_spans_follow_a_change_of_the_clocks(query, month, day, hours):
    [(start, end)] = period(query, datetime(2026, month, day, 12, tzinfo=OSLO)).spans
    assert end - start == hours * DAY // 24


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I ran a race last week", (-9, 7)),
        ("We met on Friday", (-5, 1)),
        ("On Friday we went out", (-5, 1)),
        ("The dentist is on Friday", (2, 1)),
        ("I booked a table for Friday", (2, 1)),
        ("I moved. I’ll call on Monday", (5, 1)),
        ("I graduated on 3 May", (-45, 1)),
        ("We will marry on 3 May", (320, 1)),
        ("I slept badly last night", (-1, 1)),
        ("Today I heard that the exam is tomorrow", (1, 1)),
        ("I called an hour ago", (0, 1)),
        ("We are leaving in two weeks", (11, 7)),
        ("I have been here since April", (-77, 30)),
        ("word " * 500 + "yesterday", (-1, 1)),
        ("It happened the day before 4 June", (-14, 1)),
        ("I moved last year", None),
        ("It was built on 3 May 1901", None),
        ("It was before March", None),
        ("a while ago", None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_memory_tells_of_a_time(text, expected):
    assert told(text, NOW) == (expected and Told(*expected))


@pytest.mark.parametrize("offset", [-11, 0, 13])
@pytest.mark.parametrize("hour", [0, 23])
def test_a_period_finds_what_was_said_then_or_tells_of_then(offset, hour):
    zone = timezone(timedelta(hours=offset))
    now, said = NOW.replace(tzinfo=zone), datetime(2026, 5, 1, hour, tzinfo=zone)

    def finds(query, text):
        carried = index_terms(to_micros(said), told(text, said))
        return not period(query, now).index_terms().isdisjoint(carried)

    assert finds("1 May", "") and finds("in May", "") and finds("this year", "")
    assert finds("30 April", "yesterday") and finds("22 April", "last week")
    assert finds("in March", "we met on 9 March")
    assert not finds("9 May", "yesterday") and not finds("in March", "last week")


def test_questions_of_when_and_of_the_latest():
    assert asks_when("When did we meet?") and not asks_when("Call me when you can")
    assert asks_when("For how long?")
    for query in ("last time", "most recently", "the latest", "our last conversation"):
        assert wants_latest(query)
    assert wants_latest("When did I last see her?")
    for query in ("my last name", "last week", "by Friday at the latest", "what did I do last May"):
        assert not wants_latest(query)


def test_no_text_and_no_year_raises_or_breaks_a_bound():
    choose = random.Random(0)
    phrases = [row[0].split() for row in rows(PERIODS) + rows(YEARLESS)]
    words = [*grammar._grammar().symbols, "0", "99", "0/0", "0001-01-01", "9999-12-31", "\ud800"]
    nows = [NOW, datetime.min.replace(tzinfo=OSLO), datetime.max.replace(tzinfo=UTC)]
    for _ in range(3000):
        parts = choose.choice(phrases) + choose.choice(phrases)
        parts[choose.randrange(len(parts))] = choose.choice(words)
        text, now = " ".join(parts), choose.choice(nows)
        if found := period(text, now):
            assert all(start < end for start, end in found.spans), text
            assert len(found.index_terms()) <= 18, text
        if tells := told(text, now):
            assert abs(tells.first_day) <= 30_000 and 1 <= tells.days <= 250, text
        assert len(index_terms(choose.choice([EARLIEST, 0, LATEST]), tells)) <= 6, text

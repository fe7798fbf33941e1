"""Settles phrases by the words around them: whether each is a time, and which one."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from amvl.text.english import STOP_WORDS
from amvl.text.time import words as lexicon
from amvl.text.time.grammar import Phrase, Scan, scan
from amvl.text.time.readings import READINGS, Reading, offset, pick
from amvl.text.time.spans import DAY, OFF_CALENDAR, Cycle, Span, whole

_YEARS_BACK = 8  # How far back a date without a year may be.
_MOST_PHRASES = 64
_CLAUSE = 14  # How many words away a verb may be.
_CLAUSE_ENDS = lexicon.word_set(". ! ? ; but")
_RANGE_WORDS = lexicon.word_set("- to through until till")
_DATED = lexicon.word_set("date holiday months numeric week_of_month year")
_YEAR_LEADS = lexicon.SURE_LEADS - {"over"} | {"of", "from"}
_HAVING = lexicon.word_set("have has had got there")
_BEGINNING = datetime.min.replace(tzinfo=UTC)


class Tense(Enum):
    PAST = auto()
    PRESENT = auto()
    FUTURE = auto()
    UNKNOWN = auto()


class Mention(NamedTuple):
    spans: list[Span]
    """Likeliest first."""
    written: str
    lead: str
    """The word before it, such as "since"."""
    tense: Tense
    is_dated: bool
    """Named by the calendar, rather than counted from now."""

    def opened(self, now: datetime) -> list[Span]:
        """The spans, with "since", "before" and "after" applied."""
        start, end = self.spans[0]
        if self.lead == "before":
            return [(now if now < start and not self.is_dated else _BEGINNING, start)]
        if self.lead == "since" and start <= now:
            return [(start, whole(now, "day")[1])]
        if self.lead == "after":
            return [(end, whole(now if end <= now else end + 30 * DAY, "day")[1])]
        return self.spans


def mentions(text: str, now: datetime, *, is_query: bool) -> Iterator[Mention]:
    if not (found := scan(text)):
        return
    phrases = [p for p in islice(found.phrases, _MOST_PHRASES) if p.rule != "nothing"]
    phrases.reverse()
    while phrases:
        first = last = phrases.pop()
        counted = first if first.rule == "offset" else None
        if counted:
            if not phrases or phrases[-1].rule == "offset" or phrases[-1].start > first.end + 1:
                continue
            first = last = phrases.pop()
        if phrases and _is_range(found.words, first, phrases[-1]):
            last = phrases.pop()
        elif not _is_time(found, first):
            continue
        with suppress(*OFF_CALENDAR):
            mention = _mention(found, first, last, now, is_query)
            if counted:
                words = found.words[counted.start : counted.end]
                mention = mention._replace(
                    spans=[offset(words, span) for span in mention.spans],
                    written=found.written(counted.start, last.end),
                    lead="",
                )
            if mention.spans:
                yield mention


def _word(words: list[str], index: int) -> str:
    return words[index] if 0 <= index < len(words) else ""


def _lead(words: list[str], phrase: Phrase) -> int:
    return phrase.start - (2 if _word(words, phrase.start - 1) == "the" else 1)


def _is_range(words: list[str], first: Phrase, last: Phrase) -> bool:
    link, lead = _lead(words, last), _word(words, _lead(words, first))
    if link != first.end or last.rule == "offset" or _is_amount(words, last):
        return False
    if words[link] == "and":
        return lead == "between"
    return words[link] in _RANGE_WORDS and (
        lead in lexicon.LEADS or first.end - first.start > 1 or first.rule != "year"
    )


def _is_amount(words: list[str], phrase: Phrase) -> bool:
    after = _word(words, phrase.end)
    return phrase.rule == "year" and after.endswith(("s", "px", "mb")) and _goes_on(after)


def _goes_on(word: str) -> bool:
    """Whether the word after a figure could be what it counts."""
    return word.isalpha() and word not in STOP_WORDS and not _is_past(word)


def _is_past(word: str) -> bool:
    return word in lexicon.PAST or (
        word.endswith("ed") and len(word) > 3 and word not in lexicon.NOT_PAST
    )


def _is_time(found: Scan, phrase: Phrase) -> bool:
    """False for "May I", "ask April", "sat down", "in 2048 bytes" and their like."""
    words = found.words[phrase.start : phrase.end]
    lead, after = _word(found.words, _lead(found.words, phrase)), _word(found.words, phrase.end)
    has_article = _word(found.words, phrase.start - 1) == "the"
    goes_on = _goes_on(after)
    word = words[-1]
    if _opens_a_title(found, phrase):
        return False
    match phrase.rule:
        case "year":
            is_led = len(words) > 1 or lead in _YEAR_LEADS
            return is_led and not _is_amount(found.words, phrase)
        case "numeric" if len(word) <= 7 and word.count("/") < 2:  # "3/4" and "2026-03"
            return (
                lead in ("on", "since") and after != "of" if "/" in word else lead in lexicon.LEADS
            )
        case "day_of_month" if words[0] == "the" and word != "month":
            return lead in ("on", "since", "until", "by") and not goes_on and after != "of"
        case "away" if words[0] == "in":  # "Ran it in two hours" is a duration.
            is_short = lexicon.UNITS[word] in ("minute", "hour")
            return not is_short and _tense(found.words, phrase) in (Tense.PRESENT, Tense.FUTURE)
        case "holiday" if len(words) == 1:
            return lead in lexicon.LEADS
        case "weekday" if words == ["the", "weekend"]:
            return lead in lexicon.LEADS
        case "weekday" if lead == "a":  # "A Sunday roast", unlike "I have a Friday deadline".
            return _word(found.words, phrase.start - 2) in _HAVING
        case "weekday" if len(words) == 1 and word in lexicon.LOOK_ALIKES:
            return lead in ("on", "since", "until") and not has_article and not goes_on
        case "months" if len(words) == 1:
            return _is_month(found.written(phrase.start, phrase.end), lead, after, has_article)
        case "months" if word == "quarter":
            return after != "of" and lead in lexicon.LEADS
        case "date" | "months" if found.written(phrase.end - 1, phrase.end) in ("may", "march"):
            is_verb = after.isalpha() and words[0] not in lexicon.THIRDS and "of" not in words
            return not is_verb or lead in ("on", "since") or words[0] in ("last", "next")
    return True


def _opens_a_title(found: Scan, phrase: Phrase) -> bool:
    """By capitals in mid-sentence, as in "we saw Tomorrow Never Dies"."""
    first = found.words[phrase.start]
    if not phrase.start or not (first in lexicon.NEAR_DAYS or first in lexicon.STEPS):
        return False
    before = found.written(phrase.start - 1, phrase.start)
    if not (before.islower() and found.written(phrase.start, phrase.end).istitle()):
        return False
    after = found.written(phrase.end, phrase.end + 1)
    return after == "by" or (after.istitle() and after.isalpha() and after != "I")


def _is_month(written: str, lead: str, after: str, has_article: bool) -> bool:
    """Whether a month, season or quarter that stands alone is one."""
    word = written.lower()
    if word in lexicon.SEASONS:
        is_other = after in ("of", "boot") or (written == "Spring" and not has_article)
        return lead in lexicon.SURE_LEADS and not is_other and (word, lead) != ("fall", "after")
    if word not in lexicon.LOOK_ALIKES:
        is_label = (has_article or lead in ("my", "our")) and written.istitle()  # "My March trip"
        return lead in lexicon.LEADS or word in lexicon.QUARTERS or is_label
    if lead in ("since", "before", "after", "until"):  # "After April left"
        return not _is_past(after)
    return lead in lexicon.SURE_LEADS


def _tense(words: list[str], phrase: Phrase) -> Tense:
    """By the nearest verb of the clause that shows one, looking back first."""
    before = words[max(phrase.start - _CLAUSE, 0) : phrase.start][::-1]
    if before[:1] == ["for"] and not lexicon.PLANNING.isdisjoint(before):
        return Tense.FUTURE
    tense = Tense.UNKNOWN
    for side in (before, words[phrase.end : phrase.end + _CLAUSE]):
        for index, word in enumerate(side):
            if word in _CLAUSE_ENDS:
                break
            if word in lexicon.FUTURE and not (
                word in ("book", "going") and side is before and _is_object(side[index + 1 :])
            ):
                return Tense.FUTURE
            if _is_past(word):
                return Tense.PAST
            if word in lexicon.PRESENT:
                tense = Tense.PRESENT
        if tense is Tense.PRESENT:
            break
    return tense


def _is_object(earlier: list[str]) -> bool:
    """Whether "book" or "going" is governed by another word: "a book", "was going"."""
    return bool(earlier) and earlier[0] not in {"please", "you", "to", *lexicon.PRESENT}


def _mention(found: Scan, first: Phrase, last: Phrase, now: datetime, is_query: bool) -> Mention:
    words = found.words[first.start : first.end]
    reading = READINGS[first.rule](words, now)
    start = _lead(found.words, first)
    lead = _word(found.words, start)
    looks_back = is_query and last is first and lead in lexicon.RECALLING
    tense = Tense.PAST if looks_back else _tense(found.words, first)
    spans = _settled(reading, words, now, tense, is_query)
    if last is not first:
        end_words = found.words[last.start : last.end]
        ending = READINGS[last.rule](end_words, now)
        if ending and isinstance(cycle := ending[0], Cycle):
            spans = [(a, b) for a, _ in spans for _, b in cycle.unfinished(a)[:1]]
        elif ends := _settled(ending, end_words, now, tense, is_query):
            if reading and isinstance(reading[0], Cycle):
                spans = reading[0].begun(ends[0][0])
            spans = [(min(a, ends[0][0]), max(b, ends[0][1])) for a, b in spans[:1]]
    if lead not in (("since", "before", "after") if last is first else ("between", "from")):
        start = first.start
    return Mention(spans, found.written(start, last.end), lead, tense, first.rule in _DATED)


def _settled(
    reading: Reading, words: list[str], now: datetime, tense: Tense, is_query: bool
) -> list[Span]:
    choices = [
        _occurrences(meaning, pick(words, lexicon.STEPS), now, tense, is_query)
        if isinstance(meaning, Cycle)
        else [meaning]
        for meaning in reading
    ]
    return by_rank(choices)


def by_rank(choices: list[list[Span]]) -> list[Span]:
    """The likeliest of each list, then the next of each."""
    if len(choices) == 1:
        return choices[0]
    ranked = [(rank, span) for spans in choices for rank, span in enumerate(spans)]
    return list(dict.fromkeys(span for _, span in sorted(ranked, key=lambda pair: pair[0])))


def _occurrences(
    cycle: Cycle, step: int | None, now: datetime, tense: Tense, is_query: bool
) -> list[Span]:
    if step == -1:
        over = [span for span in cycle.begun(now, 3) if span[1] <= now]
        # On a Saturday, "last Friday" is yesterday to some and eight days ago to others.
        is_disputed = cycle.unit == "week" and over and over[0][0] >= whole(now, "week")[0]
        return over[: 2 if is_disputed else 1]
    if step == 1:
        ahead = [span for span in cycle.unfinished(now) if span[0] > now]
        is_disputed = cycle.unit == "week" and ahead and ahead[0][0] < whole(now, "week")[1]
        return ahead[: 2 if is_disputed else 1]
    count = _YEARS_BACK if is_query and cycle.unit == "year" and step is None else 1
    past = cycle.begun(now, count)
    is_now = bool(past) and past[0][1] > now
    if tense is Tense.PAST or (tense is Tense.UNKNOWN and is_query and step is None):
        if is_now and step is None and cycle.unit == "week" and (past[0][1] - past[0][0]) <= DAY:
            return cycle.begun(now, 2)[::-1]  # Today would be called "today".
        return past
    ahead = cycle.unfinished(now)[:1]
    if is_now or not ahead:
        return past
    is_nearer = past and now - past[0][1] < ahead[0][0] - now
    if tense is not Tense.FUTURE and cycle.unit == "year" and is_nearer:
        return past
    return ahead + past[: count - 1]

"""The English words of time, and what each stands for."""

from typing import TypeVar

_Value = TypeVar("_Value")


def _table(groups: dict[str, _Value]) -> dict[str, _Value]:
    return {word: value for group, value in groups.items() for word in group.split()}


def _numbered(groups: str, first: int = 1) -> dict[str, int]:
    return _table({group: n for n, group in enumerate(groups.split(","), first)})


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


MONTHS = _numbered(
    "january jan, february feb, march mar, april apr, may, june jun, july jul, august aug,"
    "september sep sept, october oct, november nov, december dec"
)
WEEKDAYS = _numbered(
    "monday mon, tuesday tue tues, wednesday wed weds, thursday thu thur thurs, friday fri,"
    "saturday sat, sunday sun",
    first=0,
)
SEASONS = _table({"spring": 3, "summer": 6, "autumn fall": 9, "winter": 12})
"""The first month, north of the equator."""
SOUTHERN_ZONES = tuple(
    word_set("""Australia/ Antarctica/ Pacific/Auckland Africa/Johannesburg America/Argentina
    America/Buenos_Aires America/Sao_Paulo America/Santiago America/Montevideo America/Asuncion""")
)
QUARTERS = {"q1": 1, "q2": 4, "q3": 7, "q4": 10}
HOLIDAYS = {
    "christmas eve": (12, 24),
    "xmas eve": (12, 24),
    "christmas": (12, 25),
    "xmas": (12, 25),
    "boxing": (12, 26),
    "new year eve": (12, 31),
    "new years eve": (12, 31),
    "nye": (12, 31),
    "new year": (1, 1),
    "new years": (1, 1),
    "valentine": (2, 14),
    "patrick": (3, 17),
    "halloween": (10, 31),
}
NEAR_DAYS = _table({"yesterday yday": -1, "today tonight": 0, "tomorrow tmrw tmr": 1})
HOURS = _table(
    {
        "morning": (0, 12),
        "lunchtime": (11, 15),
        "afternoon": (12, 18),
        "evening": (17, 24),
        "night tonight": (18, 30),
    }
)
UNITS = _table(
    {
        "minute minutes min mins": "minute",
        "hour hours hr hrs": "hour",
        "day days night nights": "day",
        "week weeks wk wks": "week",
        "fortnight fortnights": "fortnight",
        "month months": "month",
        "quarter quarters": "quarter",
        "year years yr yrs": "year",
    }
)
PLURALS = {f"{word}s": word for word in (*SEASONS, *WEEKDAYS, "weekend") if len(word) > 5}
NUMBERS = _numbered(
    "one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, thirteen, fourteen,"
    "fifteen, sixteen, seventeen, eighteen, nineteen, twenty"
) | {"thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
ORDINALS = _numbered(
    "first, second, third, fourth, fifth, sixth, seventh, eighth, ninth, tenth, eleventh, twelfth,"
    "thirteenth, fourteenth, fifteenth, sixteenth, seventeenth, eighteenth, nineteenth, twentieth"
) | {"thirtieth": 30}
ROUGH_COUNTS = {"couple": (2, 3), "few": (2, 5), "several": (3, 7)}
STEPS = _table({"last past previous": -1, "this current": 0, "next coming upcoming": 1})
THIRDS = _table({"early beginning start": 0, "mid middle": 1, "late end": 2})

LOOK_ALIKES = word_set("april may june august jan jun mar sat sun wed mon spring fall")
"""Also names, verbs or things."""
SURE_LEADS = word_set("in during throughout over since until till before after")
LEADS = SURE_LEADS | word_set("on at of from for by around about through between")

PAST = word_set("""was were did had been didn't wasn't weren't hadn't went got saw met said told
made took came gave bought ate ran left spent wrote sent found won lost paid began flew drove spoke
thought felt broke brought built caught chose drank fell heard held kept sold sat slept swam taught
wore woke forgot ago since recall recap summarise summarize""")
NOT_PAST = word_set("need speed feed indeed hundred excited interested tired worried supposed")
FUTURE = word_set("""will won't shall i'll we'll you'll he'll she'll they'll it'll gonna going
should due upcoming let's book remind""")
RECALLING = word_set("about from of")
"""Before a time in a query, these look back: "my note from Monday"."""
PRESENT = word_set("am is are i'm we're it's what's who's when's do does can could need want")
PLANNING = word_set("plan plans planned planning book booked schedule scheduled set arranged")

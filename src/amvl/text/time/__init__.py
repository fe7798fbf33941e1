"""The times that queries and memories name, in English or in figures.

`grammar` finds phrases, `readings` gives each its meaning, and `mentions` settles it by the words
around it. General date parsers give instants rather than spans, take "May I" for a date, and cost
too much to run on every text.
"""

from amvl.text.time.index import index_terms
from amvl.text.time.memory import Told, told
from amvl.text.time.query import Period, asks_when, period, wants_latest

__all__ = ["Period", "Told", "asks_when", "index_terms", "period", "told", "wants_latest"]

"""`Store.vitals`: the state of a whole store, with no names in it."""

import time
from dataclasses import astuple

from amvl.engine import listing
from amvl.engine.core import Engine
from amvl.records import Stats, Vitals
from amvl.storage import jobs, scopes


def read(engine: Engine) -> Vitals:
    with engine.database.read() as tx:
        names, waiting = scopes.names(tx), jobs.waiting(tx)
    counts = (astuple(listing.stats(engine, name)) for name in names)
    activity = engine.activity
    return Vitals(
        len(names),
        Stats(*map(sum, zip(*counts, strict=True))),
        dict(activity.moves),
        dict(activity.seconds_before_move),
        time.monotonic() - activity.caught_up_at,
        len(engine.rewards),
        waiting,
        dict(activity.jobs),
        dict(activity.llm_tokens),
        activity.saved_tokens,
    )

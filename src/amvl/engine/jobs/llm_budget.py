"""A job's call to the model, counted against the tokens that the store may spend in a day."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from amvl._util.times import DAY
from amvl.consolidation.llm import Complete, Cost, Llm, LlmError, Refused
from amvl.engine.state import Config, Engine
from amvl.storage import settings
from amvl.storage.jobs import Job
from amvl.text import tokens


class OverCap(Exception):
    """Today's tokens are spent."""


def complete(
    engine: Engine, config: Config, llm: Complete, job: Job, instructions: str, text: str, most: int
) -> str:
    asked = tokens.estimate(instructions + text)
    meter = partial(_metered, engine, config, job, asked)
    if isinstance(llm, Llm):
        return llm(instructions, text, most, meter)
    with meter(most) as cost:
        try:
            reply: object = llm(instructions, text, most)
        except LlmError:
            raise
        except Exception as error:  # The user's own function, whose message may quote the text.
            raise LlmError(f"the model raised {type(error).__name__}") from None
        if not isinstance(reply, str):
            raise LlmError(f"the model returned {type(reply).__name__}, not a string")
        cost.reply = reply
        return reply


@contextmanager
def _metered(engine: Engine, config: Config, job: Job, asked: int, most: int) -> Iterator[Cost]:
    """The most that a request can cost is set aside first, so that processes cannot overshoot."""
    day, cost = engine.now() // DAY, Cost()
    with engine.database.write(durable=False) as tx:
        if settings.spend(tx, day, asked + most) > config.policy.llm_tokens_per_day:
            raise OverCap
    try:
        yield cost
    except Refused:
        cost.tokens = 0
        raise
    finally:
        # A reply that was cut off or timed out may have cost all that was set aside.
        estimate = asked + (most if cost.reply is None else tokens.estimate(cost.reply))
        spent = estimate if cost.tokens is None else cost.tokens
        engine.activity.llm_tokens[job.kind] += spent
        with engine.database.write(durable=False) as tx:
            settings.spend(tx, day, spent - asked - most)

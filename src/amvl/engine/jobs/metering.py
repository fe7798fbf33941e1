"""A job's call to the model, counted against the tokens that the store may spend in a day."""

from amvl.consolidation.llm import Complete, LlmError, Refused
from amvl.engine.core import Engine, Setup
from amvl.storage import settings
from amvl.storage.jobs import Job
from amvl.text import tokens
from amvl.times import DAY


class OverCap(Exception):
    """Today's tokens are spent."""


def complete(
    engine: Engine, setup: Setup, llm: Complete, job: Job, instructions: str, text: str, most: int
) -> str:
    """The most that a call can cost is set aside first, so that processes cannot overshoot."""
    day, asked = engine.now() // DAY, tokens.estimate(instructions + text)
    spent = asked + most  # A reply that was cut off or timed out may have cost all of that.
    with engine.database.write(durable=False) as tx:
        if settings.spend(tx, day, asked + most) > setup.policy.llm_tokens_per_day:
            raise OverCap
    try:
        reply: object = llm(instructions, text, most)
        if not isinstance(reply, str):
            raise LlmError(f"the model returned {type(reply).__name__}, not a string")
        spent = asked + tokens.estimate(reply)
        return reply
    except Refused:
        spent = 0
        raise
    except LlmError:
        raise
    except Exception as error:  # The user's own function, whose message may quote the text.
        raise LlmError(f"the model raised {type(error).__name__}") from None
    finally:
        engine.activity.llm_tokens[job.kind] += spent
        with engine.database.write(durable=False) as tx:
            settings.spend(tx, day, spent - asked - most)

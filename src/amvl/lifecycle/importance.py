"""A memory's first value, and how fast that decays."""

import math
from collections.abc import Callable
from typing import NamedTuple, get_args

from amvl._util import validation
from amvl.errors import InvalidInput
from amvl.lifecycle.policy import Policy
from amvl.models import evaluator
from amvl.records import Volatility
from amvl.text import statements, tokens

FREE_TOKENS = 256
_SHORT_CHARS = 200  # Nothing longer is only small talk, or only about the moment.


class Appraisal(NamedTuple):
    importance: float
    volatility: Volatility = "normal"


Evaluator = Callable[[str, str | None], Appraisal | float]
"""Takes a text and its speaker."""


def _by_kind(policy: Policy, text: str, speaker: str | None, valued: str | None) -> Appraisal:
    usual = policy.initial_value
    if valued is not None:
        return Appraisal(usual + getattr(policy, f"{evaluator.kind_of(valued)}_weight"), "lasting")
    match statements.kind_of(text, speaker) if len(text) <= _SHORT_CHARS else None:
        case "passing":
            return Appraisal(usual, "fleeting")
        case "small talk":
            return Appraisal(usual - policy.small_talk_penalty, "fleeting")
    return Appraisal(usual)


def _asked(own: Evaluator, text: str, speaker: str | None) -> Appraisal:
    try:
        answer = own(text, speaker)
    except Exception as error:  # Its own message may quote the text, so only the cause has it.
        raise InvalidInput(f"the evaluator raised {type(error).__name__}") from error
    if isinstance(answer, tuple) and len(answer) != len(Appraisal._fields):
        raise InvalidInput("the evaluator must return a number, or an importance and a volatility")
    importance, volatility = Appraisal(*answer) if isinstance(answer, tuple) else Appraisal(answer)
    return Appraisal(
        validation.number("the evaluator's importance", importance, 0, 1),
        validation.choice("the evaluator's volatility", volatility, get_args(Volatility)),
    )


def appraise(
    policy: Policy, own: Evaluator | None, text: str, speaker: str | None, valued: str | None = None
) -> Appraisal:
    """`valued` is the sentence of the text that the built-in evaluator values most, if any."""
    if own is None and not policy.evaluate:
        return Appraisal(policy.initial_value)
    importance, volatility = (
        _by_kind(policy, text, speaker, valued) if own is None else _asked(own, text, speaker)
    )
    if len(text) > FREE_TOKENS // 2:
        importance -= policy.size_cost * math.log2(max(1, tokens.estimate(text) / FREE_TOKENS))
    return Appraisal(min(1.0, max(0.0, importance)), volatility)

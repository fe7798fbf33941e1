"""Texts and a scripted model, for the tests of summaries and facts."""

import json

import amvl

CANARY = "Quixotl"
TURNS = [
    f"Marta reached {CANARY} on 14 March with 3 crates.",
    "The road was long and dusty, and there was little to see along the way there.",
    "The weather stayed mild for most of the journey, with a breeze in the hills.",
    "There was some talk about the food at the inn, which was plain but filling.",
    "The rest of the day went by slowly, and there was not much more to report.",
]
FAITHFUL = f"Marta got to {CANARY}, 14 March, with 3 crates."
EXTRACTIVE = amvl.Policy(summaries="extractive", summary_min_tokens=40)
ABSTRACTIVE = amvl.Policy(summaries="abstractive", summary_min_tokens=40, extract_facts=False)


class Model:
    """Gives its replies in order, then the last again. `meanwhile` runs during the next call."""

    def __init__(self, *replies):
        self.replies, self.asked, self.meanwhile = replies, [], None

    def __call__(self, instructions, text, most):
        reply = self.replies[min(len(self.asked), len(self.replies) - 1)]
        self.asked.append(text)
        meanwhile, self.meanwhile = self.meanwhile, None
        if meanwhile:
            meanwhile()
        if isinstance(reply, BaseException):
            raise reply
        return reply


def fact(text, topic="user_home", turns=(1,)):
    return json.dumps({"facts": [{"topic": topic, "text": text, "turns": turns}]})


def say(scope, text, **more):
    return scope.add(text, speaker="user", conversation="chat", **more)


def journey(scope, **first):
    """Stores TURNS. The arguments are for the first, which holds the canary."""
    items = [{"text": text, "conversation": "trip"} for text in TURNS]
    return scope.add_many([items[0] | {"metadata": {"first": True}} | first, *items[1:]])


def made(scope, kind, state=None):
    return [memory for memory in scope.list(state=state) if memory.kind == kind]


def cool(store, clock, days=100):
    clock.advance(days=days)
    store.maintain()

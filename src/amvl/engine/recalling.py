"""`recall` and `context` over one scope or several: embed, search each, merge, reward."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np

from amvl import limits, validation
from amvl.arrays import Floats
from amvl.embedding import unit_rows
from amvl.engine import prompt
from amvl.engine.core import Engine, Setup
from amvl.engine.presenting import Presenter
from amvl.engine.request import Found, Request, Stopwatch, budget_for, queued_ms
from amvl.engine.search import search
from amvl.errors import EmbeddingError, EmbeddingWarning, PinsOmittedWarning
from amvl.filters.clauses import Clause
from amvl.index.reader import Reader
from amvl.lifecycle.policy import UNLIMITED
from amvl.ranking.query import Query, essence
from amvl.ranking.recency import lift_newer
from amvl.records import Context, Hit, Recall, ScoreParts, Work
from amvl.storage import scopes
from amvl.text import tokens

_LEAST_LINE_TOKENS = 16


@dataclass(slots=True)
class Question:
    """A caller's arguments. Those whose check needs the store's settings are still unchecked."""

    scopes: Sequence[str]
    text: str
    clause: Clause | None
    as_of: int | None
    min_score: float | None
    budget: object
    vector: object
    learn: bool


def recall(engine: Engine, question: Question, k: int) -> Recall:
    k = validation.whole("k", k, 1, limits.HITS)
    if question.vector is None:
        validation.text("query", question.text)

    def attempt(setup: Setup) -> Recall:
        found, _, work = _find(engine, setup, question, k, for_prompt=False)
        _reward(engine, setup, found, setup.policy.access_reward)
        return Recall([item.hit for item in found], work)

    return engine.run(attempt)


def context(engine: Engine, question: Question, max_tokens: int, most: int | None) -> Context:
    max_tokens = validation.whole("max_tokens", max_tokens, 1, UNLIMITED)
    most = None if most is None else validation.whole("max_memories", most, 1, limits.HITS)

    def attempt(setup: Setup) -> Context:
        policy = setup.policy
        cap = min(policy.max_injected, limits.HITS) if most is None else most
        k = min(cap, max_tokens // _LEAST_LINE_TOKENS + 1)
        found, pins, work = _find(engine, setup, question, k, for_prompt=True)
        found = prompt.condensed(found)
        pinned = set(map(_name, pins))
        searched = {_name(item.hit): item for item in found}
        hits = [*pins, *(item.hit for item in found if _name(item.hit) not in pinned)]
        # The default cap is on what the search adds. A cap that the caller gives is on everything.
        text, kept = prompt.pack(hits, max_tokens, cap + (len(pins) if most is None else 0))
        hits = [hits[position] for position in kept]
        injected = [searched[name] for name in map(_name, hits) if name in searched]
        _reward(
            engine,
            setup,
            sorted(injected, key=_score, reverse=True),
            policy.access_reward + policy.inject_reward,
        )
        if omitted := len(pins) - sum(position < len(pins) for position in kept):
            message = f"{omitted} of {len(pins)} pinned memories did not fit in the context"
            warnings.warn(message, PinsOmittedWarning, stacklevel=2)
        return Context(text, hits, work, tokens.estimate(text), omitted)

    return engine.run(attempt)


def _find(
    engine: Engine, setup: Setup, question: Question, k: int, *, for_prompt: bool
) -> tuple[list[Found], list[Hit], Work]:
    policy, names = setup.policy, question.scopes
    share = engine.governor.share(policy) if question.budget is None else 1.0
    work = Work(budget_for(policy, question.budget, k, len(names), share), budget_share=share)
    watch = Stopwatch(work)
    text, now = essence(question.text), engine.now()
    query = Query.of(text, _query_vector(setup, text, question.vector, work), now)
    request = Request(
        query,
        policy,
        now,
        k,
        question.clause,
        question.as_of,
        setup.vectoriser.floors if for_prompt or question.learn else None,
        relevant_only=for_prompt and not policy.reward_all,
        learn=question.learn,
        most_chars=limits.HIT_CHARS // len(names) if engine.shares_writes else None,
        may_widen=question.budget is None and share == 1,
    )
    engine.views.gap = watch.lap("embed") - engine.views.last_used
    with _reading(engine, setup, names, work) as readers:
        found = search(readers, request, engine.rewards, work, watch) if readers else []
        pins = [pin for r in readers if for_prompt for pin in _pins(engine, r, request)]
    if lift_newer(found):
        found.sort(key=_score, reverse=True)
    if (floor := question.min_score) is not None:
        found = [item for item in found if item.hit.score >= floor]
    engine.views.last_used = ended = watch.lap("rows")
    if policy.p99_target_ms is not None and question.budget is None:
        # No budget can make the embedder quicker.
        taken = sum(work.stage_ms.values()) - work.stage_ms["embed"]
        engine.governor.observe(policy, queued_ms.get() + taken, ended)
    return found[:k], pins, work


@contextmanager
def _reading(
    engine: Engine, setup: Setup, names: Sequence[str], work: Work
) -> Iterator[list[Reader]]:
    """The scopes that exist, on one snapshot. Their caches are locked in order of name."""
    views = {name: engine.views.of(name) for name in names}
    with ExitStack() as stack:
        for name in sorted(views):
            stack.enter_context(views[name].lock)
        tx, readers = stack.enter_context(engine.database.read()), []
        try:
            for name, view in views.items():
                view.requests += 1
                if (scope := scopes.load(tx, name)) is None:
                    view.clear()
                    continue
                setup.confirm(scope.generation)
                work.pending_vectors += scope.pending
                readers.append(Reader(tx, scope, view, setup.saved.dim, work))
            yield readers
        except BaseException:  # An interrupt may have left a view half updated.
            for view in views.values():
                view.clear()
            raise
        finally:
            for name, view in views.items():
                engine.views.account(name, view, setup.policy.cache_mb << 20)


def _name(hit: Hit) -> tuple[str, str]:
    return hit.memory.scope, hit.memory.id


def _score(item: Found) -> float:
    return item.hit.score


def _query_vector(setup: Setup, text: str, given: object, work: Work) -> Floats | None:
    try:
        if given is not None:
            checked = validation.vector(given)
            validation.width(checked, setup.saved.dim)
            return _unit(checked)
        if not text or text.isspace():
            return None
        vectors = setup.vectoriser.embed([text], query=True)
    except EmbeddingError as error:
        warnings.warn(f"{error}. Searched by keyword alone.", EmbeddingWarning, stacklevel=2)
        work.keyword_only = True
        return None
    vector: Floats = vectors[0]
    return vector


def _unit(vector: Floats) -> Floats:
    # Most embedders give unit vectors, and seeing that is quicker than making it so.
    return vector if abs(float(np.vdot(vector, vector)) - 1) < 1e-4 else unit_rows(vector[None])[0]


def _pins(engine: Engine, reader: Reader, request: Request) -> list[Hit]:
    """Pins go in every context, whatever its filter, and whole. They have their own cap."""
    rows = [row for row in reader.memories.pinned() if row.is_current(request.now)]
    if (as_of := request.as_of) is not None:
        versions = (reader.memories.version_at(r.key, as_of) if r.key else r for r in rows)
        rows = [row for row in versions if row and row.pinned and row.was_current(as_of)]
    presenter = Presenter(request.policy, engine.rewards, reader.scope, request.now)
    return [Hit(presenter.memory(row), 0.0, ScoreParts(), 0.0, row.text) for row in rows]


def _reward(engine: Engine, setup: Setup, found: list[Found], amount: float) -> None:
    # An answer needs few memories. Rewarding all that are relevant would crowd those out of hot.
    best = found if setup.policy.reward_all else found[: setup.policy.rewarded_hits]
    if deserving := [item for item in best if item.deserves_reward]:
        now = engine.now()
        for item in deserving:
            if item.row.is_current(now):
                key = (item.hit.memory.scope, item.scope_id, item.row.seq)
                engine.rewards.add(setup.policy, key, item.row.worth, now, amount)
        engine.wake()

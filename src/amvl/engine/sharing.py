"""How several scopes share one request's budget."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from amvl.engine.request import Request
from amvl.index.reader import Reader
from amvl.lifecycle.policy import UNLIMITED
from amvl.records import Budget, Work


def sharing(
    readers: Sequence[Reader], request: Request, work: Work
) -> Iterator[tuple[Reader, int]]:
    """Each reader with its part of the budget, and how many hot vectors it may scan.

    Hot tiers are served first. Of the rest each scope gets an equal part of what is left, the
    smallest first, so that what it does not need goes to the larger.
    """
    is_bounded = work.budget.vectors < UNLIMITED
    hot = {r: len(r.hot()) if is_bounded and request.policy.hot_cap else 0 for r in readers}
    owed, room = sum(hot.values()), work.budget.vectors // 2
    if owed > room and request.may_widen:
        work.budget = replace(work.budget, vectors=work.budget.vectors + owed - room)
    elif owed > room:
        hot = {reader: count * room // owed for reader, count in hot.items()}
    for index, reader in enumerate(sorted(readers, key=lambda reader: reader.scope.entries)):
        left = len(readers) - index
        parts = {
            name: most if most == UNLIMITED else (most - getattr(work, name)) // left
            for name in Budget.__slots__
            for most in [getattr(work.budget, name)]
        }
        if is_bounded:
            spare = work.budget.vectors - work.vectors - sum(hot.values())
            parts["vectors"] = hot[reader] + spare // left
        reader.work = part = Work(Budget(**parts))
        most_hot = hot.pop(reader)
        yield reader, most_hot if is_bounded else UNLIMITED
        for name in Budget.__slots__:
            setattr(work, name, getattr(work, name) + getattr(part, name))
        work.exhaustive &= part.exhaustive
        work.filter_settled &= part.filter_settled

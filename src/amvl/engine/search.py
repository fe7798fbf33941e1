"""The request path, and why it is bounded.

    terms -> candidates (hot, cells, postings) -> rescoring with neighbours -> the top rows

Each step draws on the request's budget and stops when that is spent. None has a loop over the
scope, so none grows with it, or with work that maintenance has yet to do:

- vectors: the capped hot set, then the centroids and cells nearest to the query (`probe`)
- postings: the rarest terms' lists (`keywords.scan`)
- attributes: a bounded count in the typed index, then a test of each candidate (`Gate`)
- rows: the entries rescored and the memories returned (`Pool`)

The first round of candidates almost always gives k hits. Later rounds serve a filter that most
candidates fail, and use only what is left of the same budget.
"""

from collections.abc import Iterator, Sequence

from amvl.engine.gate import Gate, shelves_for
from amvl.engine.pool import Pool
from amvl.engine.presenting import Presenter
from amvl.engine.request import Found, Request, Stopwatch
from amvl.engine.sharing import sharing
from amvl.engine.shortlist import Shortlist
from amvl.index import keywords
from amvl.index.nodes import mean_vector
from amvl.index.reader import Reader
from amvl.index.shelves import Shelf
from amvl.index.term_lists import TermList
from amvl.lifecycle.rewards import RewardBuffer
from amvl.ranking.score import Scorer
from amvl.records import Work


def search(
    readers: Sequence[Reader],
    request: Request,
    rewards: RewardBuffer,
    work: Work,
    watch: Stopwatch,
) -> list[Found]:
    """Several scopes are scored as if they were one, and share the budget by need."""
    query, shelves = request.query, shelves_for(request)
    terms = [*query.terms, *(query.period.month_terms() if query.period else ())]
    lists = {reader: keywords.look_up(reader, terms, shelves) for reader in readers}
    passages = sum(r.scope.entries + r.scope.past * (Shelf.PAST in shelves) for r in readers)
    frequencies = keywords.frequencies([each for own in lists.values() for each in own])
    if len(readers) == 1:
        [reader] = readers
        scorer = Scorer(query, reader.mean_vector(), frequencies, passages)
        most_hot = work.budget.vectors // 2
        return _search(reader, request, scorer, lists[reader], most_hot, rewards, watch)
    scorer = Scorer(query, mean_vector(r.vector_sum() for r in readers), frequencies, passages)
    found = []
    for reader, most_hot in sharing(readers, request, work):
        found += _search(reader, request, scorer, lists[reader], most_hot, rewards, watch)
    return sorted(found, key=lambda item: (item.hit.score, item.order), reverse=True)


def _search(
    reader: Reader,
    request: Request,
    scorer: Scorer,
    lists: list[TermList],
    most_hot: int,
    rewards: RewardBuffer,
    watch: Stopwatch,
) -> list[Found]:
    scope, query = reader.scope, request.query
    gate, presenter = Gate(reader, request), Presenter(request.policy, rewards, scope, request.now)
    eligible = scope.live if request.as_of is None else scope.live + scope.past
    pool = Pool(reader, request, scorer, gate, presenter)

    def rounds() -> Iterator[tuple[list[list[int]], bool]]:
        """Lists of entries to score, and whether nothing else could match."""
        searches_all = request.policy.reach == "all"
        everything = gate.narrow(pool.whole_size) if searches_all else None
        watch.lap("plan")
        if everything is None:
            shortlist = Shortlist(reader, request, scorer, gate)
            everything = shortlist.scan_vectors(pool.whole_size, most_hot)
            watch.lap("vectors")
        if everything is not None:
            yield [everything], True
            return
        shortlist.scan_postings(lists)
        watch.lap("postings")
        yield shortlist.best(pool.shortlist_size), False
        yield shortlist.best(pool.second_size()), False
        if searches_all and query.vector is not None and not request.relevant_only:
            yield from (([anywhere], False) for anywhere in gate.sweep(2 * request.k))

    found: list[Found] = []
    wanted = min(request.k, eligible)
    for legs, complete in rounds():
        if pool.add(legs, with_neighbours=not complete):
            scored = pool.score()
            watch.lap("score")
            found = pool.pick(*scored)
        if pool.spent:
            reader.work.exhaustive = False
            reader.work.filter_settled &= pool.standing >= wanted
        if pool.spent or complete or pool.standing >= wanted:
            break
    return found

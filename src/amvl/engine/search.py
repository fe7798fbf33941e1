"""The request path for one scope, and why it is bounded.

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

from collections.abc import Iterator

from amvl.engine.gate import Gate
from amvl.engine.pool import Pool
from amvl.engine.presenting import Presenter
from amvl.engine.request import Found, Request, Stopwatch
from amvl.engine.shortlist import Shortlist
from amvl.index import keywords
from amvl.index.reader import Reader
from amvl.ranking.score import Scorer


def search(reader: Reader, request: Request, presenter: Presenter, watch: Stopwatch) -> list[Found]:
    scope, query = reader.scope, request.query
    gate = Gate(reader, request)
    months = query.period.month_terms() if query.period else ()
    lists = keywords.look_up(reader, [*query.terms, *months], gate.shelves)
    eligible = scope.live if request.as_of is None else scope.live + scope.past
    passages = scope.entries + eligible - scope.live
    scorer = Scorer(query, reader.mean_vector(), keywords.frequencies(lists), passages)
    pool = Pool(reader, request, scorer, gate, presenter)

    def rounds() -> Iterator[tuple[list[list[int]], bool]]:
        """Lists of entries to score, and whether nothing else could match."""
        searches_all = request.policy.reach == "all"
        everything = gate.narrow(pool.whole_size) if searches_all else None
        watch.lap("plan")
        if everything is None:
            shortlist = Shortlist(reader, request, scorer, gate)
            everything = shortlist.scan_vectors(pool.whole_size)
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

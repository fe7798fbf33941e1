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
from amvl.engine.listing import Presenter
from amvl.engine.pool import Pool
from amvl.engine.request import Found, Request, Stopwatch
from amvl.engine.shortlist import Shortlist
from amvl.index import keywords
from amvl.index.postings import Head
from amvl.index.reader import Reader
from amvl.lifecycle.value import Seat
from amvl.ranking.score import Scorer
from amvl.storage.memories import SEATED


def search(reader: Reader, request: Request, presenter: Presenter, watch: Stopwatch) -> list[Found]:
    scope, query = reader.scope, request.query
    gate = Gate(reader, request)
    months = query.period.month_terms() if query.period else ()
    heads = keywords.look_up(reader, [*query.terms, *months], gate.shelves)
    eligible = scope.live if request.as_of is None else scope.live + scope.past
    passages = scope.entries + eligible - scope.live
    scorer = Scorer(query, reader.mean_vector(), keywords.frequencies(heads), passages)
    pool = Pool(reader, request, scorer, gate, presenter)
    watch.lap("terms")

    found: list[Found] = []
    for candidates, promising, complete in _rounds(reader, request, scorer, gate, heads, pool, watch):
        added = pool.add(candidates, promising)
        watch.lap("candidates")
        if added:
            scored = pool.score()
            watch.lap("score")
            found = pool.pick(*scored)
            watch.lap("rows")
        if pool.spent:
            break
        if complete or pool.standing >= min(request.k, eligible):
            return found
    if pool.spent and pool.standing < request.k:
        reader.work.exhaustive = False
        reader.work.filter_settled &= gate.clause is None
    return found


def _rounds(
    reader: Reader,
    request: Request,
    scorer: Scorer,
    gate: Gate,
    heads: list[Head],
    pool: Pool,
    watch: Stopwatch,
) -> Iterator[tuple[list[int], list[int], bool]]:
    """Entries to score, those whose neighbours matter, and whether nothing else could match."""
    searches_all = request.policy.reach == "all"
    if searches_all and (matches := gate.narrow(pool.whole_size)) is not None:
        yield matches, [], True
        return
    shortlist = Shortlist(reader, request, scorer, gate, heads, pool.whole_size, watch)
    if shortlist.everything is not None:
        yield shortlist.everything, [], True
        return
    yield *shortlist.best(pool.shortlist_size), False
    yield *shortlist.best(3 * pool.shortlist_size), False
    if not searches_all or request.query.vector is None or request.relevant_only:
        return
    if gate.clause is None:  # A few long memories took every place.
        yield reader.memories.seqs(f"{SEATED} > ? LIMIT ?", Seat.PAST, 2 * request.k), [], False
    else:
        for matches in gate.sweep(2 * request.k):
            yield matches, [], False

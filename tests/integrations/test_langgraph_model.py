"""Random operations give the same results here as on LangGraph's own store."""

from itertools import count

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from langgraph.store import memory
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from support import TINY

from amvl.integrations.langgraph import AmvlStore, namespaces

ALL = 1000

labels = st.sampled_from(["a", "b", "a/b", "a%2Fb"])
paths = st.lists(labels, min_size=1, max_size=2).map(tuple)
keys = st.sampled_from(["k", "K", "", "#", "k\0"])
scalars = st.sampled_from([None, True, False, 0, 1, 1.0, 2.5, "1", "10", "inf", "tea", "", 2**70])
names = st.sampled_from(["x", "y"])
values = st.dictionaries(
    names, scalars | st.lists(scalars, max_size=1) | st.dictionaries(names, scalars)
)
tests = (
    scalars
    | st.dictionaries(st.sampled_from(["$eq", "$ne"]), scalars | values, min_size=1, max_size=1)
    | st.dictionaries(
        st.sampled_from(["$gt", "$gte", "$lt", "$lte"]), st.sampled_from([0, 1, "2.5"]), max_size=2
    )
)
filters = st.dictionaries(
    names, tests | st.lists(tests, max_size=1) | st.dictionaries(names, tests, max_size=1)
)
patterns = st.lists(labels | st.just("*"), min_size=1, max_size=2).map(tuple)
conditions = st.builds(MatchCondition, st.sampled_from(["prefix", "suffix"]), patterns)
puts = st.builds(PutOp, paths, keys, values, st.sampled_from([None, False, ["x"]]), st.none())
operations = st.one_of(
    puts,
    st.builds(PutOp, paths, keys, st.none(), st.none(), st.none()),
    st.builds(GetOp, paths, keys),
    st.builds(
        SearchOp,
        st.lists(labels, max_size=1).map(tuple),
        filters,
        st.just(ALL),
        offset=st.just(0),
        query=st.sampled_from([None, "tea"]),
    ),
    st.builds(
        ListNamespacesOp,
        st.lists(conditions, max_size=2).map(tuple),
        st.none() | st.integers(1, 2),
        st.integers(0, 5),
        st.integers(0, 2),
    ),
)


def plain(result):
    if isinstance(result, list):
        return sorted(map(plain, result))
    if hasattr(result, "key"):
        return result.namespace, result.key, repr(result.value)
    return result


def expected(model, op):
    for namespace in [n for n, held in model._data.items() if not held]:
        del model._data[namespace]  # A documented difference: it lists empty namespaces.
    return None if isinstance(op, PutOp) else model.batch([op])[0]


def test_random_operations_agree(open_store, clock, monkeypatch):
    strict = memory._apply_operator

    def lenient(value, operator, operand):
        try:
            return strict(value, operator, operand)
        except (
            TypeError,
            ValueError,
        ):  # A documented difference: what is no number fails to match.
            return False

    monkeypatch.setattr(memory, "_apply_operator", lenient)
    store, runs = AmvlStore(open_store(policy=TINY)), count()

    @seed(1)
    @settings(
        max_examples=60,
        phases=[Phase.generate],
        deadline=None,
        database=None,
        suppress_health_check=HealthCheck,
    )
    @given(
        st.lists(puts, min_size=8, max_size=12),
        st.lists(st.lists(operations, min_size=1, max_size=3), min_size=8, max_size=12),
    )
    def run(first, batches):
        monkeypatch.setattr(namespaces, "_ROOT", f"run{next(runs)}/")  # An empty store, cheaply.
        model = memory.InMemoryStore()
        for batch in [first, *batches, [SearchOp((), limit=ALL)]]:
            clock.advance(days=20)  # Items cool, and must still be seen.
            wanted = [expected(model, op) for op in batch]
            model.batch([op for op in batch if isinstance(op, PutOp)])
            assert list(map(plain, store.batch(batch))) == list(map(plain, wanted))

    run()

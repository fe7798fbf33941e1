"""pgvector's HNSW and PostgreSQL's full-text search, fused in one query by reciprocal rank."""

from contextlib import ExitStack
from pathlib import Path

import psycopg
from pgvector.psycopg import register_vector

from amvl._util.arrays import Floats
from amvl.bench import scratch
from amvl.bench.datasets import Item
from systems.base import Hits, K, postgres_server

_SEARCH = f"""
WITH near AS (
    SELECT id, row_number() OVER () AS rank FROM
    (SELECT id FROM memories ORDER BY embedding <=> %(vector)s LIMIT {2 * K}) AS best
), matching AS (
    SELECT id, row_number() OVER () AS rank FROM
    (SELECT id FROM memories, {{query}} AS query WHERE words @@ query
        ORDER BY ts_rank(words, query) DESC LIMIT {2 * K}) AS best
), fused AS (
    SELECT id, sum(1.0 / (60 + rank)) AS score
    FROM (TABLE near UNION ALL TABLE matching) AS both_legs
    GROUP BY id ORDER BY score DESC LIMIT {K}
)
SELECT id::text, text FROM fused JOIN memories USING (id) ORDER BY score DESC"""


class PgVector:
    """A row must have every word of the query, which is quick but seldom finds anything."""

    query = "plainto_tsquery('english', %(text)s)"

    def __init__(self, folder: Path, embedder: str, dim: int) -> None:
        self._stack = ExitStack()
        self.target = self._stack.enter_context(scratch.store(postgres_server()))
        self._connection = self._stack.enter_context(psycopg.connect(self.target, autocommit=True))
        self._connection.execute(
            f"""SET jit = off; SET maintenance_work_mem = '1GB'; CREATE EXTENSION vector;
            CREATE TABLE memories (id bigint PRIMARY KEY, text text, embedding vector({dim}),
                words tsvector GENERATED ALWAYS AS (to_tsvector('english', text)) STORED)"""
        )
        register_vector(self._connection)
        self._search, self._count = _SEARCH.format(query=self.query), 0

    def load(self, items: list[Item], vectors: Floats) -> list[str]:
        sql = "COPY memories (id, text, embedding) FROM STDIN (FORMAT BINARY)"
        with self._connection.cursor().copy(sql) as copy:
            copy.set_types(["int8", "text", "vector"])
            for at, (item, vector) in enumerate(zip(items, vectors, strict=True)):
                copy.write_row((at, item["text"], vector))
        self._connection.execute(
            """CREATE INDEX ON memories USING hnsw (embedding vector_cosine_ops);
            CREATE INDEX ON memories USING gin (words)"""
        )
        scratch.settle(self.target)
        self._count = len(items)
        return [str(at) for at in range(len(items))]

    def search(self, text: str, vector: Floats) -> Hits:
        return self._connection.execute(self._search, {"text": text, "vector": vector}).fetchall()

    def add(self, text: str, vector: Floats) -> None:
        self._connection.execute(
            "INSERT INTO memories VALUES (%s, %s, %s)", (self._count, text, vector)
        )
        self._count += 1

    def close(self) -> None:
        self._stack.close()


class PgVectorAnyWord(PgVector):
    """A row may have any word of the query, as with BM25."""

    query = f"CAST(replace({PgVector.query}::text, '&', '|') AS tsquery)"

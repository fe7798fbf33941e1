"""LanceDB, hybrid: its own full-text index and IVF_SQ, fused by its default reranker."""

from math import isqrt
from pathlib import Path

import lancedb
import pyarrow as pa
from lancedb.index import FTS, IvfSq

from amvl._util.arrays import Floats
from amvl.bench.datasets import Item
from systems.base import Hits, K


def _rows(ids: list[str], texts: list[str], vectors: Floats) -> pa.Table:
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    return pa.table({"id": ids, "text": texts, "vector": column})


class Lance:
    def __init__(self, folder: Path, embedder: str, dim: int) -> None:
        self._database = lancedb.connect(folder)
        self._count = 0

    def load(self, items: list[Item], vectors: Floats) -> list[str]:
        self._count = len(items)
        ids = [str(position) for position in range(self._count)]
        rows = _rows(ids, [item["text"] for item in items], vectors)
        self._table = self._database.create_table("memories", rows)
        index = IvfSq(distance_type="cosine", num_partitions=isqrt(self._count))
        self._table.create_index("vector", config=index)
        self._table.create_index("text", config=FTS(stem=True, remove_stop_words=True))
        return ids

    def search(self, text: str, vector: Floats) -> Hits:
        # Naming the columns saves it from looking them up for each query.
        query = self._table.search(
            query_type="hybrid", vector_column_name="vector", fts_columns="text"
        )
        query = query.vector(vector).text(text).distance_type("cosine")
        found = query.select(["id", "text"]).limit(K).to_arrow()
        return list(zip(found["id"].to_pylist(), found["text"].to_pylist(), strict=True))

    def add(self, text: str, vector: Floats) -> None:
        self._table.add(_rows([str(self._count)], [text], vector[None]))
        self._count += 1

    def close(self) -> None:
        """It holds nothing open."""

"""LangGraph's SqliteStore: an exact cosine scan by sqlite-vec. Vectors only."""

from pathlib import Path

from langgraph.store.base import PutOp
from langgraph.store.sqlite import SqliteStore

from amvl._util.arrays import Floats
from amvl.bench.datasets import Item
from systems.base import Hits, K

try:
    import pysqlite3 as sqlite3  # Some builds of Python cannot load sqlite-vec into their own.
except ImportError:
    import sqlite3

_NAMESPACE = ("memories",)
_BATCH = 32_766 // 7  # One statement: SQLite's usual limit on variables, over those in a row.


class LangGraph:
    def __init__(self, folder: Path, embedder: str, dim: int) -> None:
        self._connection = sqlite3.connect(
            folder / "store.db", check_same_thread=False, isolation_level=None
        )
        # Faster commits and scans than its defaults give, and no less durable.
        self._connection.executescript(f"PRAGMA journal_mode=WAL; PRAGMA mmap_size={2**31}")
        self._given: dict[str, Floats] = {}
        self._count = 0
        index = {"dims": dim, "embed": self._embed, "text_fields": ["text"]}
        self._store = SqliteStore(self._connection, index=index)
        self._store.setup()

    def _embed(self, texts: list[str]) -> list[list[float]]:
        """It takes no vectors, so its embedder hands back those that were given."""
        return [self._given[text].tolist() for text in texts]

    def load(self, items: list[Item], vectors: Floats) -> list[str]:
        self._count = len(items)
        texts = [item["text"] for item in items]
        self._given = dict(zip(texts, vectors, strict=True))
        puts = [PutOp(_NAMESPACE, str(at), {"text": text}) for at, text in enumerate(texts)]
        for start in range(0, len(puts), _BATCH):
            self._store.batch(puts[start : start + _BATCH])
        self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return [put.key for put in puts]

    def search(self, text: str, vector: Floats) -> Hits:
        self._given = {text: vector}
        hits = self._store.search(_NAMESPACE, query=text, limit=K, refresh_ttl=False)
        return [(hit.key, hit.value["text"]) for hit in hits]

    def add(self, text: str, vector: Floats) -> None:
        self._given = {text: vector}
        self._store.put(_NAMESPACE, str(self._count), {"text": text})
        self._count += 1

    def close(self) -> None:
        self._connection.close()

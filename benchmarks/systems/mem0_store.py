"""mem0 without an LLM or spaCy: embedded Qdrant, vectors and BM25."""

from pathlib import Path

from fastembed import SparseTextEmbedding
from mem0 import Memory

from amvl._util.arrays import Floats
from amvl.bench.datasets import Item
from amvl.text.english import STOP_WORDS
from systems.base import Hits, K

_USER = "ada"


class _Given:
    """mem0 takes no vectors, so its embedder hands back those that were given."""

    def __init__(self, texts: list[str], vectors: Floats) -> None:
        self._vectors = dict(zip(map(str.strip, texts), vectors, strict=True))

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return self._vectors[text.strip()].tolist()


class Mem0:
    def __init__(self, folder: Path, embedder: str, dim: int) -> None:
        never_called = {"provider": "openai", "config": {"api_key": "unused"}}
        qdrant = {"path": str(folder / "qdrant"), "embedding_model_dims": dim}
        self._memory = Memory.from_config(
            {
                "llm": never_called,
                "embedder": never_called,
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "history_db_path": str(folder / "history.db"),
            }
        )
        # Its own encoder, but given stop words: it would download them, or go without BM25.
        self._memory.vector_store._bm25_encoder = SparseTextEmbedding(
            "Qdrant/bm25", specific_model_path=str(folder), stopwords=set(STOP_WORDS)
        )

    def _add(self, texts: list[str], vectors: Floats) -> list[str]:
        self._memory.embedding_model = _Given(texts, vectors)
        messages = [{"role": "user", "content": text} for text in texts]
        added = self._memory.add(messages, user_id=_USER, infer=False)
        return [row["id"] for row in added["results"]]

    def load(self, items: list[Item], vectors: Floats) -> list[str]:
        return self._add([item["text"] for item in items], vectors)

    def search(self, text: str, vector: Floats) -> Hits:
        self._memory.embedding_model = _Given([text], vector[None])
        found = self._memory.search(text, top_k=K, filters={"user_id": _USER}, threshold=0.0)
        return [(row["id"], row["memory"]) for row in found["results"]]

    def add(self, text: str, vector: Floats) -> None:
        self._add([text], vector[None])

    def close(self) -> None:
        self._memory.vector_store.client.close()
        self._memory.close()

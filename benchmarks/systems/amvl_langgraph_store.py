"""amvl through LangGraph's BaseStore interface, called as `langgraph_store` calls its own."""

from pathlib import Path

from langchain_core.embeddings import Embeddings
from langgraph.store.base import PutOp

from amvl._util.arrays import Floats
from amvl.bench.datasets import Item
from amvl.bench.vectors import Cached
from amvl.integrations.langgraph import AmvlStore
from amvl.text import passages
from systems.base import Hits, K

_NAMESPACE = ("memories",)


class _Given(Embeddings):
    """The interface takes no vectors, so the embedder hands back those that were given.

    amvl also asks for sentences, and for the texts that it measures an embedder with.
    """

    def __init__(self, embedder: str) -> None:
        self._rest = Cached(embedder)
        self.queries: dict[str, Floats] = {}

    def expect(self, texts: list[str], vectors: Floats) -> None:
        """amvl embeds a long text by passages. Each gets the vector of the whole."""
        self._documents = {
            text[start:end]: vector
            for text, vector in zip(map(str.strip, texts), vectors, strict=True)
            for start, end in passages.spans(text)
        }

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        rest = [text for text in texts if text not in self._documents]
        made = dict(zip(rest, self._rest.embed(rest), strict=True)) if rest else {}
        return [(made[text] if text in made else self._documents[text]).tolist() for text in texts]

    def embed_query(self, text: str) -> list[float]:
        given = self.queries.get(text.strip())
        return (self._rest.embed([text], query=True)[0] if given is None else given).tolist()


class AmvlLangGraph:
    def __init__(self, folder: Path, embedder: str, dim: int) -> None:
        self._path, self._given, self._count = folder / "amvl.db", _Given(embedder), 0
        self._index = {"dims": dim, "embed": self._given, "fields": ["text"]}
        self._store = AmvlStore(self._path, index=self._index)

    def load(self, items: list[Item], vectors: Floats) -> list[str]:
        self._count = len(items)
        texts = [item["text"] for item in items]
        self._given.expect(texts, vectors)
        puts = [PutOp(_NAMESPACE, str(at), {"text": text}) for at, text in enumerate(texts)]
        self._store.batch(puts)
        self._store.store.maintain()
        self._store.close()  # Folds the log into the file, or its size would count by chance.
        self._store = AmvlStore(self._path, index=self._index)
        return [put.key for put in puts]

    def search(self, text: str, vector: Floats) -> Hits:
        self._given.queries = {text.strip(): vector}
        hits = self._store.search(_NAMESPACE, query=text, limit=K, refresh_ttl=False)
        return [(hit.key, hit.value["text"]) for hit in hits]

    def add(self, text: str, vector: Floats) -> None:
        self._given.expect([text], vector[None])
        self._store.put(_NAMESPACE, str(self._count), {"text": text})
        self._count += 1

    def close(self) -> None:
        self._store.close()

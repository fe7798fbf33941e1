"""Chroma, embedded: cosine HNSW at its default effort. Vectors only."""

from pathlib import Path

import chromadb

from amvl._util.arrays import Floats
from amvl.bench.datasets import Item
from systems.base import TAG, Hits, K


class Chroma:
    def __init__(self, folder: Path, embedder: str, dim: int) -> None:
        settings = chromadb.Settings(anonymized_telemetry=False)
        self._client = chromadb.PersistentClient(folder, settings)
        self._collection = self._client.create_collection(
            "memories", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )
        self._ids: list[str] = []
        self._where: dict[str, str] | None = None

    def _batches(self) -> list[slice]:
        most = self._client.get_max_batch_size()
        return [slice(start, start + most) for start in range(0, len(self._ids), most)]

    def load(self, items: list[Item], vectors: Floats) -> list[str]:
        self._ids = [str(position) for position in range(len(items))]
        for batch in self._batches():
            texts = [item["text"] for item in items[batch]]
            self._collection.add(self._ids[batch], vectors[batch], documents=texts)
        return self._ids

    def search(self, text: str, vector: Floats) -> Hits:
        found = self._collection.query(
            vector[None], n_results=K, where=self._where, include=["documents"]
        )
        return list(zip(found["ids"][0], found["documents"][0], strict=True))

    def add(self, text: str, vector: Floats) -> None:
        self._ids.append(str(len(self._ids)))
        self._collection.add(self._ids[-1:], vector[None], documents=[text])

    def start_filtering(self, items: list[Item], vectors: Floats) -> None:
        for batch in self._batches():
            self._collection.update(ids := self._ids[batch], metadatas=[TAG] * len(ids))
        self._where = TAG

    def close(self) -> None:
        self._client.close()

"""`sentence-transformers:MODEL`: any model of that library, by hub name or folder."""

import os
import sys
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amvl.embedding import _hub
from amvl.embedding._once import once_per_process
from amvl.embedding._provider import Provider

_FIRST_PID = os.getpid()


class SentenceTransformerEmbedder(Provider):
    def _encode(self, texts: Sequence[str], *, query: bool) -> NDArray[np.float32]:
        model, lock = _load(self.model)
        # These two add the model's own prompts. Versions before 5 have only `encode`.
        encode = getattr(model, "encode_query" if query else "encode_document", model.encode)
        with lock:  # Its tokenizer is reconfigured on each call, so threads cannot share it.
            return np.asarray(encode(list(texts), show_progress_bar=False), np.float32)


@once_per_process
def _load(name: str) -> tuple[Any, threading.Lock]:
    _hub.disable_telemetry()
    from sentence_transformers import SentenceTransformer

    if os.getpid() != _FIRST_PID and (torch := sys.modules.get("torch")):
        torch.set_num_threads(1)  # A forked child would wait for ever on its parent's threads.

    try:
        # Left to itself, the library asks the hub for updates on every load.
        model = SentenceTransformer(name, local_files_only=True)
    except (OSError, ValueError):
        _hub.require_reachable(name, "main", "modules.json")
        model = SentenceTransformer(name)
    return model, threading.Lock()

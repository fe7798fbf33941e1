"""Write a ChatGPT-shaped export of a given size, import it, and print the time and peak memory.

python benchmarks/chat_export.py --megabytes 500 --filler filler.txt.xz
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from amvl.bench import datasets

_REPLY = {
    "finish_details": {"type": "stop", "stop_tokens": [200002]},
    "is_complete": True,
    "citations": [],
    "content_references": [],
    "model_slug": "gpt-4o",
    "default_model_slug": "gpt-4o",
}
_QUESTION = {
    "selected_sources": [],
    "selected_github_repos": [],
    "serialization_metadata": {"custom_symbol_offsets": []},
    "message_source": None,
}


def conversation(rng: random.Random, lines: list[str], at: float) -> dict:
    """Short questions, and answers several times as long."""
    name, *ids = (str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(2 * rng.randint(2, 16)))
    mapping = {ids[0]: {"id": ids[0], "message": None, "parent": None, "children": ids[1:2]}}
    for turn, id in enumerate(ids[1:]):
        is_reply, parent = turn % 2, ids[turn]
        length, text = rng.randint(300, 2000) if is_reply else rng.randint(20, 200), ""
        while len(text) < length:
            text += rng.choice(lines) + " "
        message = {
            "id": id,
            "author": {"role": "assistant" if is_reply else "user", "name": None, "metadata": {}},
            "create_time": at + 20.5 * turn,
            "update_time": None,
            "content": {"content_type": "text", "parts": [text]},
            "status": "finished_successfully",
            "end_turn": bool(is_reply) or None,
            "weight": 1.0,
            "metadata": (_REPLY if is_reply else _QUESTION)
            | {"message_type": None, "parent_id": parent, "timestamp_": "absolute"},
            "recipient": "all",
            "channel": None,
        }
        children = ids[turn + 2 : turn + 3]
        mapping[id] = {"id": id, "message": message, "parent": parent, "children": children}
    return {
        "title": rng.choice(lines)[:40],
        "create_time": at,
        "mapping": mapping,
        "current_node": ids[-1],
        "conversation_id": name,
    }


def write(path: Path, size: int, filler: Path) -> None:
    lines = [line.strip() for line in datasets.lines(filler)]
    rng, at, before = random.Random(0), 1.67e9, b"["
    with path.open("wb") as out:
        while out.tell() < size:
            at += rng.uniform(600, 6000)
            out.write(before + json.dumps(conversation(rng, lines, at)).encode())
            before = b", "
        out.write(b"]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, required=True)
    parser.add_argument("--filler", type=Path, required=True, help="lines of text, plain or .xz")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="amvl-") as folder:
        export, store = Path(folder, "conversations.json"), Path(folder, "store.db")
        write(export, int(given.megabytes * 1e6), given.filler)
        command = [sys.executable, "-m", "amvl", "import", export, "--store", store]
        start = time.perf_counter()  # Not `amvl.bench.timing`, which needs the `bench` extra.
        printed = subprocess.check_output([*command, "--no-embed", "--embedder", "fast", "--json"])
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        peak *= 1 if sys.platform == "darwin" else 1024
        print(
            f"{export.stat().st_size / 1e6:.0f} MB, {json.loads(printed)['imported']:,} messages: "
            f"{seconds:.1f} s, peak RSS {peak / 1e6:.0f} MB, "
            f"store {store.stat().st_size / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()

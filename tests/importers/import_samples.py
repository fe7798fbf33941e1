"""Small files in the shapes that other products write."""

import json
import zipfile

START = 1_700_000_000


def node(id, parent, role, text, at=None, **more):
    content = {"content_type": "text", "parts": [text]}
    message = {"id": id, "author": {"role": role}, "create_time": at, "content": content}
    return {id: {"id": id, "parent": parent, "message": message | more}}


def chat(id, *texts):
    """A ChatGPT conversation with no branches, in which the user speaks first."""
    mapping, last = {"root": {"message": None, "parent": None}}, "root"
    for turn, text in enumerate(texts):
        role = "assistant" if turn % 2 else "user"
        mapping |= node(f"n{turn}", last, role, text, START + turn)
        last = f"n{turn}"
    return {"id": id, "title": "Plans", "mapping": mapping, "current_node": last}


def zipped(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return path


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def save(folder, name, content):
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=1)
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def texts(store, scope="default"):
    return [memory.text for memory in store.scope(scope).list(state=None)]

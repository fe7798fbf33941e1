"""Marks: short hashes in a stored turn's metadata, by which a later request finds it.

`TURN` hashes the turn's own words. `REQUEST` hashes the chat up to the user's turn that it is or
answers. `AFTER`, on a user's turn, hashes the chat before it.
"""

from hashlib import blake2b

from amvl import capture

TURN, REQUEST, AFTER = "chat_turn", "chat_request", "chat_after"


def digest(*parts: str) -> str:
    return blake2b("\0".join(parts).encode(), digest_size=12).hexdigest()


def mark_of(turn: capture.Turn) -> str:
    # A reply has no name, though a client may send it back with one.
    named = turn.role == "user" and turn.speaker != turn.role
    return digest(turn.role, turn.text, *[turn.speaker] * named)

"""JSON values as bytes that an index can sort.

A code is a type byte, a prefix that sorts as the values do, and a hash of the whole value. Equal
codes mean equal values: 1 equals 1.0, but not "1" or true. Values with the same prefix are in no
order, so a range over codes may include a few too many, and never too few.
"""

import json
import struct
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from amvl.text.terms import term_id

HASH_BYTES = 8
_TEXT_PREFIX_BYTES = 64
_NUMBER, _TEXT, _OTHER = b"\x01", b"\x02", b"\x03"
_SIGN, _ALL_BITS = 1 << 63, (1 << 64) - 1
_pack_float = struct.Struct(">d").pack


@lru_cache(maxsize=4096)
def field_id(field: str) -> int:
    return term_id(field)


def _canonical(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if isinstance(value, dict):
        return {name: _canonical(value[name]) for name in sorted(value)}
    return value


def canonical_json(value: Any) -> str:
    """The same text for all equal values."""
    return json.dumps(_canonical(value))


def encode(value: Any) -> bytes:
    if isinstance(value, str):
        whole = value.encode()
        prefix = _TEXT + whole[:_TEXT_PREFIX_BYTES].ljust(7, b"\0") + b"\0"
        whole = _TEXT + whole
    elif isinstance(value, int | float) and not isinstance(value, bool):
        number = _canonical(value)
        bits = int.from_bytes(_pack_float(number))
        prefix = _NUMBER + (bits ^ (_ALL_BITS if bits & _SIGN else _SIGN)).to_bytes(8)
        whole = repr(number).encode()
    else:
        prefix = _OTHER + bytes(7)
        whole = canonical_json(value).encode()
    return prefix + blake2b(whole, digest_size=HASH_BYTES).digest()


def more_text(code: bytes) -> bytes:
    """The 16 bytes of a text that follow its first seven. Empty if there are none."""
    more = code[8 : -HASH_BYTES - 1] if code.startswith(_TEXT) else b""
    return more and more[:16].ljust(16, b"\0")


def successor(code: bytes) -> bytes:
    """The least byte string above `code`."""
    return code + b"\0"


def prefix_range(code: bytes) -> tuple[bytes, bytes]:
    """The half-open range of the codes that share this one's prefix."""
    prefix = code[:-HASH_BYTES]
    return prefix, successor(prefix + b"\xff" * HASH_BYTES)


def type_range(code: bytes) -> tuple[bytes, bytes]:
    return code[:1], bytes([code[0] + 1])

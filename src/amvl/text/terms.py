"""Text into search terms.

A term is kept as a 55-bit hash, shifted to leave its low byte free for a weight or a partition.
So the indexes have fixed-width keys, and hold no words.
"""

import re
import threading
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, pairwise

import Stemmer

from amvl.text.english import BASE_FORMS, ROLES, STOP_WORDS, TIME_WORDS

LOW_BYTE = 0xFF
WEIGHT_UNIT = 100

# BM25 (Robertson and Zaragoza, 2009). A fixed reference length stands in for the corpus average,
# so that a weight, once written, stays right.
K1, B, REFERENCE_LENGTH = 1.2, 0.25, 16

# Scripts that do not space their words, or that join particles to them.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # Their vowel signs are not word characters to `re`.
_WORD = rf"(?:[^\W_{_UNSPACED}]|[{_INDIC}])+"
_CLITIC = re.compile(r"\b\w{1,8}n['’]t\b|['’](?:s|m|d|re|ve|ll)\b")
# Marks that writers may leave out: accents, Hebrew and Arabic vowels, and soft hyphens.
_ACCENT = re.compile(
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670]"
)
_STROKED = str.maketrans("đħıłø", "dhilo")  # Unicode does not decompose these.
_JOINT = re.compile(r"[-_./:@]")
_BARE_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_ASCII_WORDS = bytes(byte if chr(byte).isalnum() else 32 for byte in range(256)).lower()
_YEAR = re.compile(r"(?:19|20)\d\d")
_HASH, _SHORT_HASH = re.compile(r"(?=.*\d)(?=.*[a-f])[\da-f]+"), 7  # As git abbreviates one.
_LONGEST_REMEMBERED = 48

_local = threading.local()  # A stemmer is not thread-safe.


def term_id(term: str) -> int:
    digest = blake2b(term.encode(), digest_size=7).digest()
    return int.from_bytes(digest) >> 1 << 8


MENTIONS_TIME = term_id(" time")
"""Stands for any word that places something in time. No text yields it directly."""


@lru_cache(maxsize=1)
def _piece_pattern() -> re.Pattern[str]:
    """Compiled on first use: commands that never search should not wait for it."""
    return re.compile(rf"([{_UNSPACED}]+)|({_WORD}(?:[-_./:@]{_WORD})*)(\+\+|#(?!\w))?")


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare.translate(_STROKED))


def _stem(word: str) -> str:
    if not hasattr(_local, "stem"):
        _local.stem = Stemmer.Stemmer("english", 0).stemWord
    return str(_local.stem(BASE_FORMS.get(word, word)))


def _inner_names(compound: str) -> Iterator[str]:
    """So that `db.py` or `10.0.0.1` matches whatever folder, line or port is attached to it."""
    for part in re.split("[:@]", compound):
        steps = part.split("/")
        yield from filter(_JOINT.search, steps)
        yield from map("/".join, pairwise(steps))


def _split(chunk: str) -> Iterator[str]:
    for unspaced, compound, suffix in _piece_pattern().findall(_CLITIC.sub("", _fold(chunk))):
        yield from unspaced
        yield from map(str.__add__, unspaced, unspaced[1:])
        words = _JOINT.split(compound) if compound else []
        if suffix or (len(words) > 1 and not compound.replace("-", "").isalpha()):
            yield compound + suffix  # ERR-4012, config.yaml and C++ also match as a whole.
        if len(words) > 2:
            yield from (part for part in _inner_names(compound) if part != compound)
        for word in words:
            if len(word) > _SHORT_HASH and _HASH.fullmatch(word):
                yield _stem(word[:_SHORT_HASH])
            if word not in STOP_WORDS:
                yield _stem(word)
            if word in TIME_WORDS or _YEAR.fullmatch(word):
                yield " time"


class _ChunkTerms(dict[str, tuple[int, ...]]):
    """The terms of each run of non-space characters, remembered: most runs are common words."""

    def __missing__(self, chunk: str) -> tuple[int, ...]:
        found = tuple(map(term_id, _split(chunk)))
        if len(chunk) <= _LONGEST_REMEMBERED:
            if len(self) >= 100_000:
                self.clear()
            self[chunk] = found
        return found


_terms_of_chunk = _ChunkTerms().__getitem__


def terms(text: str) -> list[int]:
    """The terms of `text`, in order and with repeats."""
    return list(chain.from_iterable(map(_terms_of_chunk, text.split())))


@lru_cache(maxsize=4096)
def _weight(count: int, length: int) -> int:
    saturation = K1 * (1 - B + B * length / REFERENCE_LENGTH)
    return max(1, round(WEIGHT_UNIT * count * (K1 + 1) / (count + saturation)))


def weighted(found: list[int]) -> "array[int]":
    """Each distinct term, with its BM25 frequency weight in the low byte."""
    length = len(found)
    distinct = set(found)
    if len(distinct) == length:
        return array("q", map(_weight(1, length).__or__, found))
    return array("q", [term | _weight(count, length) for term, count in Counter(found).items()])


@lru_cache(maxsize=1024)
def speaker_term(speaker: str | None) -> int:
    """The term by which a query names this speaker: the first of the name. A role is no name."""
    if speaker is None or speaker.lower() in ROLES:
        return 0
    return next((term for term in terms(speaker) if term != MENTIONS_TIME), 0)


def words(text: str) -> set[str]:
    """The words as written, stop words and all, for comparing two statements."""
    if text.isascii():  # The same, five times as fast.
        return set(text.encode().translate(_ASCII_WORDS).decode().split())
    return set(_BARE_WORD.findall(_fold(text)))

"""The JSON form of each record, the same in every front end. Times are ISO 8601, in UTC."""

from typing import Any

from amvl.records import Budget, Context, Hit, Key, Memory, Page, Recall, ScoreParts, Stats, Work
from amvl.times import spelled as time

Json = dict[str, Any]

# Fields are spelled out because `dataclasses.asdict` copies deeply, and takes longer than a recall.


def memory(record: Memory) -> Json:
    return {
        "id": record.id,
        "text": record.text,
        "key": record.key,
        "metadata": record.metadata,
        "speaker": record.speaker,
        "conversation": record.conversation,
        "at": time(record.at),
        "pinned": record.pinned,
        "value": record.value,
        "tier": record.tier,
        "state": record.state,
        "volatility": record.volatility,
        "depends_on": list(record.depends_on),
        "created_at": time(record.created_at),
        "expires_at": record.expires_at and time(record.expires_at),
        "last_used_at": record.last_used_at and time(record.last_used_at),
        "uses": record.uses,
        "tokens": record.tokens,
        "scope": record.scope,
        "kind": record.kind,
        "summary": record.summary,
        "revision": record.revision,
        "edited_at": record.edited_at and time(record.edited_at),
    }


def hit(record: Hit) -> Json:
    return {
        "memory": memory(record.memory),
        "score": record.score,
        "parts": _flat(record.parts),
        "similarity": record.similarity,
        "passage": record.passage,
    }


def work(record: Work) -> Json:
    return {**_flat(record), "budget": _flat(record.budget)}


def recall(record: Recall) -> Json:
    return {"hits": [hit(each) for each in record.hits], "work": work(record.work)}


def context(record: Context) -> Json:
    return {
        "text": record.text,
        "hits": [hit(each) for each in record.hits],
        "work": work(record.work),
        "tokens": record.tokens,
        "omitted_pins": record.omitted_pins,
    }


def stats(record: Stats) -> Json:
    return _flat(record)


def page(record: Page) -> Json:
    return {"memories": [memory(each) for each in record.memories], "cursor": record.cursor}


def key(record: Key) -> Json:
    return _flat(record) | {"created_at": time(record.created_at)}


def _flat(record: Budget | Key | ScoreParts | Stats | Work) -> Json:
    return {name: getattr(record, name) for name in record.__slots__}

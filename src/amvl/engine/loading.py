"""The way in for importers: checked records, stored a batch at a time, with none stored twice."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from hashlib import blake2b
from typing import Any

from amvl.engine import adding, archive, drafts, restoring
from amvl.engine.archive import Archived
from amvl.engine.core import Engine
from amvl.engine.drafts import Draft
from amvl.storage import settings
from amvl.storage.drivers import Target, connect

Checked = Draft | Archived


def is_new(target: Target) -> bool:
    """Whether opening it would settle its embedder and policy."""
    with closing(connect(target)) as database, database.read() as tx:
        return settings.load(tx) is None


class Loader:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._saved = engine.refresh().saved

    def draft(self, arguments: Mapping[str, Any], origin: str | None) -> Draft:
        """From `add`'s arguments. Records with one `origin` are one memory, whenever they come."""
        draft = drafts.draft(arguments, self._saved.dim)
        if origin is not None:
            draft.id = blake2b(origin.encode(errors="replace"), digest_size=12).hexdigest()
        return draft

    def archived(self, record: Mapping[str, Any], header: Mapping[str, Any]) -> Archived:
        """From a line of an export."""
        saved = self._saved
        same = (header.get("embedder"), header.get("dim")) == (saved.embedder, saved.dim)
        return archive.parse(record, saved.dim if same else None)

    def store(self, scope: str, batch: Sequence[Checked]) -> int:
        """Returns how many were new. Keywords find them at once, and vectors follow."""
        new = 0
        if fresh := [each for each in batch if isinstance(each, Draft)]:
            new += adding.add(self._engine, scope, fresh, defer=True).new
        if kept := [each for each in batch if isinstance(each, Archived)]:
            new += restoring.restore(self._engine, scope, kept, self._saved.embedder)
        return new

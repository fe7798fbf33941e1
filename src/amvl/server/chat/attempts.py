"""This process's latest chat requests, as hashes and ids, with no text.

They show that a request is a retry when the store cannot: before the first try has been stored,
and after its turns have been deleted.
"""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from datetime import datetime

from amvl.server.chat.marks import digest

_REMEMBERED = 20_000


@dataclass
class Attempt:
    conversation: str
    salt: str
    """Hashed into its turns' ids, to tell them from the same words at another time."""
    at: datetime
    follows: dict[str, str] = field(default_factory=dict)
    """As in `Edits`."""
    replies: set[str] = field(default_factory=set)


class Attempts:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        """Hold it from `find` to `note`."""
        self._latest: OrderedDict[str, Attempt] = OrderedDict()

    def find(self, scope: str, request: str) -> Attempt | None:
        return self._latest.get(digest(scope, request))

    def note(self, scope: str, request: str, attempt: Attempt) -> None:
        self._latest[key := digest(scope, request)] = attempt
        self._latest.move_to_end(key)
        if len(self._latest) > _REMEMBERED:
            self._latest.popitem(last=False)

"""The tools. A docstring here is what the model reads. The scope is never the model's to choose."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Annotated, ClassVar

from pydantic import Field

from amvl._util import validation
from amvl.api import arguments
from amvl.api.access import Caller
from amvl.mcp import excerpts
from amvl.records import Hit, Work
from amvl.shapes import Json

_MOST_TOKENS, _LEAST_EXCERPT_TOKENS = 20_000, 30

OnSearch = Callable[[Sequence[Hit], Work], None]
Id = Annotated[str, Field(description="A memory's id, from remember, recall or list_memories.")]
MaxTokens = Annotated[
    int, Field(ge=800, le=_MOST_TOKENS, description="The most that a result may take.")
]
_USUAL_TOKENS = 3000
_PAGE_CHARS = 2_000_000  # A memory is read whole, though only its start is shown.


class Tool(arguments.Arguments):
    name: ClassVar[str]
    writes: ClassVar[bool] = False
    destroys: ClassVar[bool] = False

    def run(self, caller: Caller, on_search: OnSearch) -> Json:
        raise NotImplementedError


class Remember(Tool):
    """Store something worth knowing in later conversations: a fact, preference, decision or rule.
    Store one thing at a time. Storing the same text again does no harm."""

    name, writes = "remember", True
    text: arguments.Text
    key: arguments.FactKey = None
    pinned: bool | None = Field(
        None,
        description="True puts it in every prompt, for standing rules. False removes its pin. "
        "Leave it out to change neither.",
    )
    importance: float | None = Field(None, ge=0, le=1, description="From 0 to 1. Rarely needed.")
    expires_at: arguments.Moment | None = Field(None, description="When it stops being true.")
    metadata: arguments.Fields | None = Field(None, description="Fields to filter on later.")

    def run(self, caller: Caller, on_search: OnSearch) -> Json:
        return excerpts.excerpt(caller.scope(write=True).add(**self.given()), caller.timezone)


class Recall(Tool):
    """Search long-term memory by meaning and by keyword. Use it before answering anything that may
    depend on earlier conversations. The best match is first, and the last may be unrelated. Of two
    that conflict, the later date is current. Pinned memories always hold, and are listed apart."""

    name = "recall"
    query: str = Field(
        description="A question that makes sense without the chat, or words that the memory would "
        'hold. It may name a time, such as "yesterday" or "in March".'
    )
    k: int = Field(10, description="How many memories.")
    where: arguments.Where = None
    since: arguments.Since = None
    until: arguments.Until = None
    timezone: arguments.Timezone = None
    max_tokens: MaxTokens = _USUAL_TOKENS

    def run(self, caller: Caller, on_search: OnSearch) -> Json:
        scope = caller.scope()
        zone = validation.zone("timezone", self.timezone or None) or caller.timezone
        k = min(self.k, _MOST_TOKENS // _LEAST_EXCERPT_TOKENS)  # No budget could show more.
        given: Json = self.given("max_tokens") | {"k": k, "timezone": zone}
        found = scope.recall(**given, learn=not caller.read_only)
        on_search(found.hits, found.work)
        pins = scope.pins()
        # Pins go first, so that matches cannot crowd them out, but take half the room at most.
        pinned = excerpts.fit((excerpts.excerpt(pin, zone) for pin in pins), self.max_tokens // 2)
        shown = {each["id"] for each in pinned}
        matches = (
            excerpts.excerpt(h.memory, zone, h.passage) for h in found if h.memory.id not in shown
        )
        both = excerpts.fit(chain(pinned, matches), self.max_tokens)
        result: Json = {"memories": both[len(pinned) :]}
        if pinned:
            result["pinned"] = pinned
        wanted = {pin.id for pin in pins} | {hit.memory.id for hit in found}
        if left_out := len(wanted) - len(both):
            result["cut"] = f"{left_out} more did not fit; raise max_tokens, or narrow the query"
        return result


class Forget(Tool):
    """Erase a memory and its history for good. To change a fact, remember it under the same key."""

    name, writes, destroys = "forget", True, True
    id: Id

    def run(self, caller: Caller, on_search: OnSearch) -> Json:
        caller.scope(write=True).delete(self.id)
        return {"forgotten": self.id}


class GetMemory(Tool):
    """Read the whole text of one memory, a stretch at a time if it is long."""

    name = "get_memory"
    id: Id
    offset: int = Field(0, ge=0, description="The character to start at.")
    max_tokens: MaxTokens = _USUAL_TOKENS

    def run(self, caller: Caller, on_search: OnSearch) -> Json:
        memory = caller.scope().get(self.id)
        return excerpts.text_from(memory, caller.timezone, self.offset, self.max_tokens)


class ListMemories(Tool):
    """Browse memories, newest first, a page at a time. To find something, use recall."""

    name = "list_memories"
    cursor: int | None = Field(None, description="From the previous page.")
    where: arguments.Where = None
    max_tokens: MaxTokens = _USUAL_TOKENS

    def run(self, caller: Caller, on_search: OnSearch) -> Json:
        read = partial(
            caller.scope().page,
            where=self.where,
            cursor=self.cursor,
            newest_first=True,
            max_chars=_PAGE_CHARS,
        )
        excerpt = partial(excerpts.excerpt, timezone=caller.timezone)
        page = read(limit=self.max_tokens // _LEAST_EXCERPT_TOKENS)
        kept = excerpts.fit(map(excerpt, page.memories), self.max_tokens)
        if len(kept) < len(page.memories):
            page = read(limit=len(kept))
            kept = [excerpt(memory) for memory in page.memories]
        if page.cursor is None:
            return {"memories": kept}
        cut = f"more may follow; call again with cursor={page.cursor}"
        return {"memories": kept, "cut": cut, "next_cursor": page.cursor}


TOOLS = {tool.name: tool for tool in (Remember, Recall, Forget, GetMemory, ListMemories)}

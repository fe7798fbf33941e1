"""The language model, if the user has configured one. Without that, no text leaves the process."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from amvl import capture
from amvl._util import validation
from amvl.errors import Error, InvalidInput, MissingExtra

Complete = Callable[[str, str, int], str]
"""Takes instructions, a text and the most tokens to reply with, and returns the reply."""

_NEWER_LIMIT = "max_completion_tokens"
_REASONING_TOKENS = (0, 4096, 16_384)
"""Reasoning counts against a reply's limit, so a model that reasons is given these on top."""


class LlmError(Error):
    """The model could not be reached, or its reply cannot be used. The message holds no text."""


class Refused(LlmError):
    """The model did no work, so the call counts for nothing against the cap."""


@dataclass
class Cost:
    tokens: int | None = None
    """Of one request and its reply, if the endpoint says."""
    reply: str | None = None
    """If it came whole, so that its tokens can be estimated."""


Meter = Callable[[int], AbstractContextManager[Cost]]
"""Surrounds one request, given the most tokens that its reply may have."""


@dataclass
class _Learned:
    """What the endpoint has shown that it needs."""

    limit_name: str = "max_tokens"  # Ollama ignores the newer name, and Mistral refuses it.
    reasoning_tokens: int = 0


@dataclass(frozen=True)
class Llm:
    """A model behind an OpenAI-compatible endpoint."""

    url: str = field(repr=False)
    model: str
    key: str | None = field(default=None, repr=False)
    timeout: float = 120.0
    _learned: _Learned = field(default_factory=_Learned, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not validation.string("the LLM's URL", self.url).startswith(("http://", "https://")):
            raise InvalidInput("the LLM's URL must be one such as http://localhost:11434/v1")
        validation.name("the LLM's model", self.model)
        validation.number("the LLM's timeout", self.timeout, 0.001, 300)
        if find_spec("openai") is None:
            raise MissingExtra.of("An LLM", "openai")

    def __call__(
        self,
        instructions: str,
        text: str,
        max_tokens: int,
        meter: Meter = lambda _: nullcontext(Cost()),
    ) -> str:
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        # Forgotten on a failure, which too high a limit may have caused.
        least, self._learned.reasoning_tokens = self._learned.reasoning_tokens, 0
        for extra in _REASONING_TOKENS[_REASONING_TOKENS.index(least) :]:
            with meter(max_tokens + extra) as cost:
                answer = cost.reply = self._ask(messages, max_tokens + extra, cost)
            if answer is not None:
                self._learned.reasoning_tokens = extra
                return answer
        raise LlmError("the model's reasoning left no room for its reply")

    def _ask(self, messages: list[dict[str, str]], limit: int, cost: Cost) -> str | None:
        """None if reasoning used up the limit."""
        import openai

        try:
            reply = self._request(messages, limit)
            total = getattr(reply.usage, "total_tokens", None)
            cost.tokens = total if type(total) is int and 0 < total < 2**31 else None
            return _answer(reply)
        except openai.APIStatusError as error:
            raise Refused(f"the endpoint answered {error.status_code}") from None
        except openai.APIConnectionError as error:
            unsent = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout")
            failure = Refused if unsent else LlmError
            raise failure(f"the endpoint gave no reply ({type(error).__name__})") from None
        except (openai.OpenAIError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise LlmError(f"the endpoint gave no reply ({type(error).__name__})") from None

    def _request(self, messages: list[dict[str, str]], limit: int) -> Any:
        import openai

        with openai.OpenAI(
            base_url=self.url, api_key=self.key or "unused", timeout=self.timeout, max_retries=0
        ) as client:
            create: Any = client.chat.completions.create
            try:
                return create(
                    model=self.model, messages=messages, **{self._learned.limit_name: limit}
                )
            except openai.BadRequestError as error:
                # OpenAI's reasoning models refuse the older name, and say which to use.
                if _NEWER_LIMIT not in error.message or self._learned.limit_name == _NEWER_LIMIT:
                    raise
            reply = create(model=self.model, messages=messages, max_completion_tokens=limit)
            self._learned.limit_name = _NEWER_LIMIT
            return reply


def _answer(reply: Any) -> str | None:
    choice = reply.choices[0]
    content = capture.text_of(choice.message.content)
    answer = capture.without_reasoning(content.strip())
    if choice.finish_reason != "length":
        return validation.text("the reply", answer)
    details = getattr(reply.usage, "completion_tokens_details", None)
    signs_of_reasoning = (
        not answer or answer != content.strip(),
        getattr(choice.message, "reasoning", None),
        getattr(choice.message, "reasoning_content", None),
        getattr(details, "reasoning_tokens", None),
    )
    if any(signs_of_reasoning):
        return None
    raise LlmError("the reply was cut off")


def resolve(given: Complete | None) -> Complete | None:
    """Variables that other programs set, such as OPENAI_API_KEY, never turn this on."""
    if given is not None:
        if not callable(given):
            raise validation.wrong_type("llm", "an amvl.Llm or a function", given)
        return given
    url, model, key = (os.environ.get(f"AMVL_LLM_{n}", "").strip() for n in ("URL", "MODEL", "KEY"))
    if bool(url) != bool(model):
        raise InvalidInput("set both AMVL_LLM_URL and AMVL_LLM_MODEL, or neither")
    return Llm(url, model, key or None) if url else None

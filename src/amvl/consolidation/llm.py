"""The language model, if the user has configured one. Without that, no text leaves the process."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec

from amvl import validation
from amvl.errors import Error, InvalidInput, MissingExtra

Complete = Callable[[str, str, int], str]
"""Takes instructions, a text and the most tokens to reply with, and returns the reply."""


class LlmError(Error):
    """The model could not be reached, or its reply cannot be used. The message holds no text."""


class Refused(LlmError):
    """The model did no work, so the call counts for nothing against the cap."""


@dataclass(frozen=True)
class Llm:
    """A model behind an OpenAI-compatible endpoint."""

    url: str = field(repr=False)
    model: str
    key: str | None = field(default=None, repr=False)
    timeout: float = 120.0

    def __post_init__(self) -> None:
        if not validation.string("the LLM's URL", self.url).startswith(("http://", "https://")):
            raise InvalidInput("the LLM's URL must be one such as http://localhost:11434/v1")
        validation.name("the LLM's model", self.model)
        validation.number("the LLM's timeout", self.timeout, 0.001, 300)
        if find_spec("openai") is None:
            raise MissingExtra.of("An LLM", "openai")

    def __call__(self, instructions: str, text: str, max_tokens: int) -> str:
        import openai

        try:
            with openai.OpenAI(
                base_url=self.url, api_key=self.key or "unused", timeout=self.timeout, max_retries=0
            ) as client:
                reply = client.chat.completions.create(
                    model=self.model,
                    messages=[
                        {"role": "system", "content": instructions},
                        {"role": "user", "content": text},
                    ],
                    max_completion_tokens=max_tokens,
                )
            choice = reply.choices[0]
            if choice.finish_reason == "length":
                raise LlmError("the reply was cut off")
            return validation.string("the reply", choice.message.content)
        except openai.APIStatusError as error:
            raise Refused(f"the endpoint answered {error.status_code}") from None
        except openai.APIConnectionError as error:
            unsent = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout")
            failure = Refused if unsent else LlmError
            raise failure(f"the endpoint gave no reply ({type(error).__name__})") from None
        except (openai.OpenAIError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise LlmError(f"the endpoint gave no reply ({type(error).__name__})") from None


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

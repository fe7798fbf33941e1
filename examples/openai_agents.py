"""An agent of the OpenAI Agents SDK, with tools to remember and to recall."""

import asyncio
import os
import sys

from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    RunContextWrapper,
    Runner,
    function_tool,
    set_tracing_disabled,
)
from openai import AsyncOpenAI

import amvl.aio

set_tracing_disabled(True)


@function_tool
async def remember(run: RunContextWrapper[amvl.aio.Scope], fact: str) -> str:
    """Save a fact about the user for later conversations."""
    await run.context.add(fact)
    return "Saved."


@function_tool
async def recall(run: RunContextWrapper[amvl.aio.Scope], query: str) -> str:
    """Look up what is known about the user."""
    return (await run.context.context(query)).text or "Nothing is known."


async def main() -> None:
    async with AsyncOpenAI() as client, amvl.aio.open() as store:
        agent = Agent(
            name="Assistant",
            instructions="Recall before you answer. Remember what the user tells you.",
            model=OpenAIChatCompletionsModel(os.environ.get("MODEL", "gpt-4o-mini"), client),
            tools=[remember, recall],
        )
        for said in filter(None, map(str.strip, sys.stdin)):
            # The program chooses the scope, so the model cannot reach another user's.
            result = await Runner.run(agent, said, context=store.scope("user-1"))
            print(result.final_output)


asyncio.run(main())

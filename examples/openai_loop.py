"""A chat that remembers: recall before each reply, and store both turns after it."""

import os
import sys
import uuid

from openai import OpenAI

import amvl

MODEL = os.environ.get("MODEL", "gpt-4o-mini")

with OpenAI() as client, amvl.open() as store:
    memory, conversation, turns = store.scope("user-1"), uuid.uuid4().hex, []
    for said in filter(None, map(str.strip, sys.stdin)):
        system = f"Notes from earlier conversations:\n{memory.context(said).text}"
        turns.append({"role": "user", "content": said})
        reply = client.chat.completions.create(
            model=MODEL, messages=[{"role": "system", "content": system}, *turns]
        )
        answer = reply.choices[0].message.content
        print(answer)
        turns.append({"role": "assistant", "content": answer})
        memory.add_messages(turns[-2:], conversation=conversation)

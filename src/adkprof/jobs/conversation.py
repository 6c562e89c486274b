"""Talks to an agent, one turn per prompt."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any

from google.adk.apps import App
from google.adk.artifacts import InMemoryArtifactService
from google.adk.auth.credential_service.in_memory_credential_service import (
    InMemoryCredentialService,
)
from google.adk.memory import InMemoryMemoryService
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

from adkprof.snapshot.loading import LoadedAgent

_USER = "user"


async def converse(
    agent: LoadedAgent,
    prompts: Sequence[str],
    state: Mapping[str, Any],
    say: Callable[[str, str], None],
) -> None:
    """`say(author, text)` gets the agent's words. Closes the agent's toolsets at the end."""
    runner = Runner(
        app=agent.app or App(name=agent.name, root_agent=agent.root),
        session_service=InMemorySessionService(),
        artifact_service=InMemoryArtifactService(),
        memory_service=InMemoryMemoryService(),
        credential_service=InMemoryCredentialService(),
    )
    try:
        session = await runner.session_service.create_session(
            app_name=runner.app_name, user_id=_USER, state=dict(state)
        )
        for prompt in prompts:
            message = types.Content(role="user", parts=[types.Part(text=prompt)])
            turn = runner.run_async(user_id=_USER, session_id=session.id, new_message=message)
            async with aclosing(turn) as events:
                async for event in events:
                    parts = (event.content.parts or []) if event.content else []
                    words = "".join(part.text or "" for part in parts if not part.thought)
                    if words.strip() and not event.partial:
                        say(event.author, words)
    finally:
        await runner.close()

"""Wrappers on the SDKs beneath ADK's other model classes. They add detail, and never a call."""

from typing import Any

from adkprof.backends.provider_usage import read_anthropic, read_litellm, read_openai
from adkprof.capture.exchange import CURRENT, Reader
from adkprof.capture.patching import Wrapper
from adkprof.capture.sending import watch


def overhear(client: str, read: Reader) -> Wrapper:
    """Reads the responses that a model class with this `client` gets from its SDK."""

    async def wrapper(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
        exchange = CURRENT.get()
        result = await wrapped(*args, **kwargs)
        if not (exchange and exchange.built_in and exchange.prompt.client == client):
            return result
        if hasattr(result, "__aiter__"):
            return watch(result, lambda item: exchange.hear(read, item), lambda *_: None)
        exchange.hear(read, result)
        return result

    return wrapper


anthropic_messages = overhear("anthropic", read_anthropic)
litellm_completion = overhear("litellm", read_litellm)
openai_chat = overhear("openai", read_openai)
openai_responses = overhear("openai-responses", read_openai)

"""`OpenAILlm` and `OpenAIResponsesLlm`."""

from adkprof.backends.requests.shared import (
    ascii_json,
    join_text,
    name_the_output_format,
    rewrite,
    unwrapped_result,
)
from adkprof.tokens.json_schema import portable_function
from adkprof.tokens.request import Message, Part, Request, Thought


def as_chat(request: Request) -> None:
    _convert(request)
    request.api = "chat"
    request.write_result = ascii_json
    rewrite(request, Thought, lambda thought: f"Thought: {thought.text}" if thought.text else None)
    join_text(request, "user", "model")


def as_responses(request: Request) -> None:
    _convert(request)
    request.api = "responses"
    request.write_result = unwrapped_result
    rewrite(request, Thought, lambda _: None)
    request.messages = [item for message in request.messages for item in _items(message)]


def _items(message: Message) -> list[Message]:
    """Each piece of the model's text is a message of its own."""
    if message.role != "model" or len(message.parts) == 1:
        return [message]
    items = [Message("model", [part]) for part in message.parts if isinstance(part, str)]
    calls: list[Part] = [part for part in message.parts if not isinstance(part, str)]
    return [*items, Message("model", calls)] if calls else items


def _convert(request: Request) -> None:
    request.read_function = portable_function
    request.write_arguments = ascii_json
    if request.choice == "named":  # ADK does not pass on the allowed names
        request.choice = "any"
    name_the_output_format(request)

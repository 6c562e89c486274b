"""`OpenAILlm` and `OpenAIResponsesLlm`."""

from adkprof.backends.requests.shared import (
    ascii_json,
    join_text,
    name_the_output_format,
    rewrite,
    unwrapped_result,
)
from adkprof.tokens.json_schema import portable_function
from adkprof.tokens.request import Request, Thought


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


def _convert(request: Request) -> None:
    request.read_function = portable_function
    request.write_arguments = ascii_json
    if request.choice == "named":  # ADK does not pass on the allowed names
        request.choice = "any"
    name_the_output_format(request)

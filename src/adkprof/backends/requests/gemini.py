"""`Gemini`, which sends a request as it stands, or through the Interactions API."""

from collections.abc import Mapping
from typing import Any

from adkprof.backends.requests.shared import end_with_the_user
from adkprof.tokens.formats import gemini
from adkprof.tokens.request import Function, Request


def as_generate_content(request: Request) -> None:
    end_with_the_user(request)


def as_interaction(request: Request) -> None:
    """The history counts even when only its id is sent: the provider bills what it kept."""
    end_with_the_user(request)
    request.read_function = _without_output_schema


def _without_output_schema(declaration: Mapping[str, Any]) -> Function:
    return gemini.function(declaration)._replace(response=None)

"""A model that answers in this process, for tests that need many calls quickly."""

from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai import types

from tests.support.calls import FLASH


class StandIn(BaseLlm):
    model: str = FLASH

    async def generate_content_async(self, llm_request, stream=False):
        turn = len(llm_request.contents)
        usage = types.GenerateContentResponseUsageMetadata(
            prompt_token_count=10 * turn, candidates_token_count=5, total_token_count=10 * turn + 5
        )
        answer = types.ModelContent(f"Answer {turn}.")
        yield LlmResponse(content=answer, usage_metadata=usage, finish_reason="STOP")


async def ask(times=1):
    for number in range(times):
        request = LlmRequest(contents=[types.UserContent(f"Question {number}?")])
        async for _ in StandIn().generate_content_async(request):
            pass

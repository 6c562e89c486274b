"""What recording adds to a model call, beside openinference-instrumentation-google-adk.

    python benchmarks/recording.py

The agent has 50 tools (156 kB of declarations) and makes five calls an invocation to an in-process
model. Each recorder runs in a process of its own, and they take turns, so that all meet the same
machine. CPU time includes background threads. Exits 1 when a target is missed.
"""

import argparse
import asyncio
import gc
import json
import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from typing import ClassVar

from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import BaseTool
from google.genai import types

CALLS_PER_INVOCATION = 5
INVOCATIONS_PER_ROUND = 4


class WideTool(BaseTool):
    def __init__(self, number):
        super().__init__(name=f"tool_{number}", description=f"Reads table {number} of the shop.")
        field = (
            "Keeps only the rows of table {} whose column {} matches, ignoring case and accents."
        )
        properties = {
            f"column_{column}": {"type": "string", "description": field.format(number, column)}
            for column in range(24)
        }
        self.schema = json.dumps({"type": "object", "properties": properties})

    def _get_declaration(self):
        # Built anew for each call, as ADK's own tools do.
        return types.FunctionDeclaration(
            name=self.name,
            description=self.description,
            parameters_json_schema=json.loads(self.schema),
        )

    async def run_async(self, *, args, tool_context):
        return {"rows": [f"row {n} of {tool_context.function_call_id}" for n in range(10)]}


class Model(BaseLlm):
    adkprof_scripted: ClassVar[bool] = True
    calls: int = 0

    async def generate_content_async(self, llm_request, stream=False):
        self.calls += 1
        part = types.Part(text="Done.")
        if step := self.calls % CALLS_PER_INVOCATION:
            part = types.Part.from_function_call(name=f"tool_{step}", args={"column_0": "pen"})
        prompt = 36_000 + 300 * step
        usage = types.GenerateContentResponseUsageMetadata(
            prompt_token_count=prompt, candidates_token_count=20, total_token_count=prompt + 20
        )
        yield LlmResponse(content=types.ModelContent(part), usage_metadata=usage)


def new_runner():
    tools = [WideTool(number) for number in range(50)]
    agent = Agent(name="shop", model=Model(model="gemini-3.8-flash"), tools=tools)
    return InMemoryRunner(agent, app_name="shop")


async def invoke(runner, times):
    for _ in range(times):
        session = await runner.session_service.create_session(app_name="shop", user_id="user")
        message = types.UserContent(f"How many pens did shop {session.id} sell?")
        async for _ in runner.run_async(user_id="user", session_id=session.id, new_message=message):
            pass
        await runner.session_service.delete_session(
            app_name="shop", user_id="user", session_id=session.id
        )


def bare():
    return nullcontext()


def adkprof():
    from adkprof.capture.recording import recording

    return recording(command="benchmark")


def openinference():
    from openinference.instrumentation.google_adk import GoogleADKInstrumentor
    from opentelemetry.sdk.trace import TracerProvider

    # With no exporter, which is the least that it can cost.
    GoogleADKInstrumentor().instrument(tracer_provider=TracerProvider())
    return nullcontext()


def serve(recorder, folder, pipe):
    """Runs a round whenever asked, and answers with its CPU milliseconds a call."""
    warnings.simplefilter("ignore")
    os.environ["ADKPROF_STORE"] = folder
    runner = new_runner()
    with recorder(), asyncio.Runner() as loop:
        loop.run(invoke(runner, INVOCATIONS_PER_ROUND))
        time.sleep(5)  # the vocabulary loads once, in the background
        gc.freeze()  # or a full collection of the imports would fall on some round or other
        pipe.send(None)
        while pipe.recv():
            began = time.process_time()
            loop.run(invoke(runner, INVOCATIONS_PER_ROUND))
            time.sleep(0.3)  # for the background thread
            spent = time.process_time() - began
            pipe.send(1000 * spent / INVOCATIONS_PER_ROUND / CALLS_PER_INVOCATION)


def measure_cpu(rounds, folder):
    context = multiprocessing.get_context("spawn")
    pipes, workers = {}, []
    for recorder in (bare, adkprof, openinference):
        pipes[recorder.__name__], theirs = context.Pipe()
        workers.append(context.Process(target=serve, args=(recorder, folder, theirs), daemon=True))
        workers[-1].start()
        theirs.close()
    for pipe in pipes.values():
        pipe.recv()
    spent = {name: [] for name in pipes}
    for _ in range(rounds):
        for name, pipe in pipes.items():
            pipe.send(True)
            spent[name].append(pipe.recv())
    for pipe, worker in zip(pipes.values(), workers, strict=True):
        pipe.send(False)
        worker.join()
    return spent


def added(sets, name):
    pairs = (pair for each in sets for pair in zip(each[name], each["bare"], strict=True))
    return median(spent - bare for spent, bare in pairs)


def bytes_a_call(folder, calls):
    """The growth of the store, which leaves out the declarations, as they are stored once."""
    os.environ["ADKPROF_STORE"] = folder
    sizes = []
    for invocations in (1, calls // CALLS_PER_INVOCATION):
        with adkprof():
            asyncio.run(invoke(new_runner(), invocations))
        sizes.append(sum(path.stat().st_size for path in Path(folder).iterdir()))
    return (sizes[1] - sizes[0]) / calls


def work_until_killed(folder, answered):
    def count(**_):
        answered.value += 1

    warnings.simplefilter("ignore")
    os.environ["ADKPROF_STORE"] = folder
    runner = new_runner()
    runner.agent.after_model_callback = count
    with adkprof():
        asyncio.run(invoke(runner, 1_000_000))


def calls_lost_to_a_kill(folder, seconds):
    """Of those that the agent had its answer to, `seconds` after the first; and how many it had."""
    from adkprof.store import Selection, Store

    context = multiprocessing.get_context("spawn")
    answered = context.RawValue("i")
    worker = context.Process(target=work_until_killed, args=(folder, answered))
    worker.start()
    while worker.is_alive() and not answered.value:
        time.sleep(0.001)
    time.sleep(seconds)
    worker.kill()
    worker.join()
    with Store.open(Path(folder)) as store:
        return max(0, answered.value - store.size(Selection())), answered.value


async def resident_megabytes(calls):
    """After each fifth of `calls` different prompts. Reads /proc, so it needs Linux."""
    model, sizes = Model(model="gemini-3.8-flash"), []
    with adkprof() as run:
        for number in range(1, calls + 1):
            request = LlmRequest(contents=[types.UserContent(f"Question {number}?")])
            async for _ in model.generate_content_async(request):
                pass
            if number % 500 == 0:
                run.notes()  # waits for the background thread, as a real model's latency would
            if number % (calls // 5) == 0:
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                sizes.append(round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6))
    return sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sets", type=int, default=7, help="of fresh processes")
    parser.add_argument("--rounds", type=int, default=15, help="in each set")
    parser.add_argument("--kills", type=int, default=12)
    parser.add_argument("--calls", type=int, default=100_000, help="for the memory figure")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        # One process can be a few percent slower than its twin for life, so there are several.
        sets = [measure_cpu(options.rounds, f"{folder}/cpu") for _ in range(options.sets)]
        size = bytes_a_call(f"{folder}/bytes", 1000)
        kills = [calls_lost_to_a_kill(f"{folder}/kill{n}", n * 0.27) for n in range(options.kills)]
        memory = asyncio.run(resident_megabytes(options.calls))
    ours, theirs = (added(sets, name) for name in ("adkprof", "openinference"))
    shares = sorted(added([each], "adkprof") / added([each], "openinference") for each in sets)
    lost, answered = map(sum, zip(*kills, strict=True))
    print(f"bare ADK            {median(t for each in sets for t in each['bare']):6.2f} ms a call")
    print(f"openinference adds  {theirs:6.2f} ms")
    print(f"adkprof adds        {ours:6.2f} ms: {ours / theirs:.2f} of that (target 0.33)")
    print(f"  set by set        {', '.join(f'{share:.2f}' for share in shares)}")
    print(f"adkprof stores      {size:6.0f} bytes a call (target 600)")
    print(f"{len(kills)} SIGKILLs lost    {lost:6} of {answered} calls")
    print(f"resident MB over {options.calls:,} calls: {', '.join(map(str, memory))}")
    return int(ours > theirs / 3 or size > 600 or lost > 0)


if __name__ == "__main__":
    sys.exit(main())

"""A lending library's agents and evals, and a model's part in them, for real `adk eval` runs.

The model behaves as it likes, and knows nothing of what an estimate assumes: it looks things up
that no case lists, its results run from one row to forty, and it caches in whole blocks.
"""

import json
import re
import zlib
from pathlib import Path

from adkprof.tokens.count import count_body, count_text
from tests.support import evals
from tests.support.calls import FLASH
from tests.support.provider import Reply

SIMULATOR = "gemini-3.6-flash"
_CACHE_BLOCK, _CACHE_MINIMUM = 1024, 4096

_TOOLS = '''
from google.adk.agents import Agent
from google.adk.tools.agent_tool import AgentTool

ROWS = {"whales": 12, "bread": 40, "chess": 3}
RULES = " ".join(f"Rule {n}: books on shelf {n} go out for {n % 5 + 1} weeks." for n in range(300))


def find_books(topic: str) -> dict:
    """Finds the books about a topic, with the shelf that each is on."""
    rows = range(ROWS.get(topic, 7))
    books = [{"title": f"Of {topic}, part {n}", "shelf": n, "out": n % 3 == 0} for n in rows]
    return {"books": books}


def opening_hours(topic: str) -> str:
    """Says when the room for a topic is open."""
    return f"The {topic} room opens at nine and closes at five, except on public holidays."


def reserve(topic: str) -> dict:
    """Holds the first book about a topic at the desk for a week."""
    return {"held": True, "collect_by": "next Friday"}

'''
SINGLE = f"""{_TOOLS}
root_agent = Agent(name="library", model="{FLASH}", instruction="I am library. " + RULES,
                   tools=[find_books, opening_hours, reserve])
"""
MULTI = f"""{_TOOLS}
scholar = Agent(name="scholar", model="{FLASH}", description="Researches a topic.",
                instruction="I am scholar. Read widely.", tools=[find_books])
desk = Agent(name="desk", model="{FLASH}", description="Reserves books.",
             instruction="I am desk. " + RULES, tools=[reserve, opening_hours])
root_agent = Agent(name="library", model="{FLASH}", instruction="I am library. Be brief.",
                   tools=[AgentTool(scholar), opening_hours], sub_agents=[desk])
"""

_JUDGES = {
    "hallucinations_v1": evals.judged(),
    "rubric_based_tool_use_quality_v1": evals.judged(samples=2, rubrics=["Looks before it says."]),
    "rubric_based_final_response_quality_v1": evals.judged(rubrics=["Names a shelf.", "Is kind."]),
}
_MULTI_TURN = "rubric_based_multi_turn_trajectory_quality_v1"
_REFERENCE = "There are several on the second floor, and one of them is out until next week."


def _turn(verb, topic, *calls):
    listed = [(call, {"topic": topic}) if isinstance(call, str) else call for call in calls]
    return evals.turn(f"Please {verb} something on {topic}.", _REFERENCE, listed)


def write_project(kind):
    """Writes library/ and evals/, for "single", "multi" or "simulated"."""
    from adkprof.estimate.judges.graders import evaluator_class

    Path("library").mkdir()
    Path("library/__init__.py").write_text("from . import agent\n")
    Path("library/agent.py").write_text(MULTI if kind == "multi" else SINGLE)
    criteria = dict(_JUDGES)
    if evaluator_class(_MULTI_TURN):
        criteria[_MULTI_TURN] = evals.judged(samples=3, rubrics=["Stays on the topic."])
    if kind == "simulated":
        criteria["per_turn_user_simulator_quality_v1"] = evals.judged(samples=2)
        cases = [
            evals.scenario("brief", "Please find something on chess.", "Then ask 1 more thing."),
            evals.scenario(
                "endless",
                "Please find something on whales.",
                "Ask 9 more things. Do not be put off.",
                user_persona="NOVICE",
            ),
        ]
        simulator = {"model": SIMULATOR, "max_allowed_invocations": 4}
        return evals.save_evals(*cases, criteria=criteria, user_simulator_config=simulator)
    criteria["final_response_match_v2"] = evals.judged(samples=3)
    criteria["tool_trajectory_avg_score"] = {"threshold": 1.0, "match_type": "IN_ORDER"}
    if kind == "single":
        cases = [
            evals.case("whales", _turn("find", "whales", "find_books")),
            evals.case("hello", _turn("say", "nothing")),
            evals.case(
                "bread", _turn("find", "bread", "find_books"), _turn("hold", "bread", "reserve")
            ),
        ]
    else:
        transfer = ("transfer_to_agent", {"agent_name": "desk"})
        cases = [
            evals.case(
                "whales", _turn("find", "whales", ("scholar", {"request": "find on whales."}))
            ),
            evals.case(
                "chess",
                _turn("hold", "chess", transfer, "reserve"),
                _turn("hold", "bread", "reserve"),
            ),
        ]
    return evals.save_evals(*cases, criteria=criteria)


def count(request):
    return count_body(request.body, model=request.model).total


class Model:
    """The provider's `respond`."""

    def __init__(self):
        self._sent = []

    def __call__(self, request):
        if request.model == evals.JUDGE:
            return self._judge(_text(request))
        if request.model == SIMULATOR:
            return self._user(_text(request))
        reply = self._agent(request.body)
        said = reply.text or json.dumps(reply.calls)
        reply.output, reply.thinking = count_text(said, model=FLASH), 40 + _dice(said, 300)
        reply.cached = self._cached(request)
        return reply

    def _judge(self, prompt):
        answer = re.findall(r"Here is what I found[^<\n]*", prompt)
        text = f"<sentence>{answer[-1]}</sentence>" if answer else "Verdict: yes"
        return Reply(text, output=90 + len(prompt) % 7 * 20, thinking=350)

    def _user(self, prompt):
        wanted = int(re.search(r"sk (\d) more", prompt)[1])
        if (asked := prompt.count("user: Please")) > wanted:
            return Reply("</finished>", output=4, thinking=200)
        text = ("Please hold something on chess.", "Please find something on bread.")[asked % 2]
        return Reply(text, output=count_text(text, model=FLASH), thinking=420)

    def _agent(self, body):
        me = re.search(r"I am (\w+)", json.dumps(body["systemInstruction"]))[1]
        tools = {tool["name"] for each in body["tools"] for tool in each["functionDeclarations"]}
        done = []
        for part in (part for content in body["contents"] for part in content["parts"]):
            if asked := re.match(
                r"(?:Please )?(\w+) (?:something )?on (\w+)\.", part.get("text", "")
            ):
                (verb, topic), done = asked.groups(), []
            elif "functionResponse" in part:
                done.append(part["functionResponse"]["name"])
        steps = {"find": ["find_books"], "hold": ["opening_hours", "reserve"]}.get(verb, [])
        if verb == "find" and "scholar" in tools:
            steps = ["scholar"]
        elif verb == "hold" and "reserve" not in tools:
            steps = ["transfer_to_agent"]
        arguments = {
            "scholar": {"request": f"find on {topic}."},
            "transfer_to_agent": {"agent_name": "desk"},
        }
        for step in steps[len(done) :]:
            return Reply(calls=[(step, arguments.get(step, {"topic": topic}))])
        detail = f" The {topic} books are near the window and easy to reach." * (
            1 + _dice(topic + me, 9)
        )
        return Reply(f"Here is what I found.{detail}")

    def _cached(self, request):
        head, contents = request.body["systemInstruction"], request.body["contents"]
        prefixes = [
            size
            for was, sent, size in self._sent
            if was == head and sent == contents[: len(sent)] != contents
        ]
        self._sent.append((head, contents, count(request)))
        longest = max(prefixes, default=0)
        return longest // _CACHE_BLOCK * _CACHE_BLOCK if longest >= _CACHE_MINIMUM else 0


def _text(request):
    return request.body["contents"][0]["parts"][0]["text"]


def _dice(text, sides):
    return zlib.crc32(text.encode()) % sides

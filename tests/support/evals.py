"""Builds snapshots, eval sets and configs, and estimates them."""

import json
from pathlib import Path

from adkprof.records.snapshot import Snapshot
from tests.support.calls import FLASH
from tests.support.command import invoke, invoke_json

DAY = "2026-12-31"
JUDGE = "gemini-3.5-flash-lite"


def declared(name, words=10, toolset=""):
    declaration = {
        "name": name,
        "description": "word " * words,
        "parameters_json_schema": {"type": "object", "properties": {"q": {"type": "string"}}},
    }
    return {"name": name, "toolset": toolset, "declaration": declaration}


def llm_node(path="shop", tools=("search",), *, mcp=None, reached_by=None, node=None, **llm):
    """`path` is like "shop/billing". `mcp` maps a server's tools to the words describing each."""
    tools = [*map(declared, tools), *(declared(*tool, "store") for tool in (mcp or {}).items())]
    toolsets = [{"name": "store", "server": {"transport": "saved"}}] if mcp else []
    llm = {"model": FLASH, "instruction": "Help.", "tools": tools, "toolsets": toolsets, **llm}
    return {**group_node(path, "llm", reached_by, **node or {}), "llm": llm}


def group_node(path, kind, reached_by=None, **fields):
    reached_by = reached_by or ("step" if "/" in path else "root")
    return {"path": path.split("/"), "kind": kind, "reached_by": reached_by, **fields}


def save_snapshot(*nodes, **fields):
    snapshot = Snapshot.model_validate({"agents": nodes or [llm_node()], **fields})
    Path("shop.snapshot.json").write_text(snapshot.to_json())
    return snapshot


def turn(question="Any kettles?", answer="We have three.", calls=("search",), **fields):
    """A call is a name, or a name and its arguments. None lists no trajectory."""
    made = {
        "user_content": {"role": "user", "parts": [{"text": question}]},
        "final_response": {"role": "model", "parts": [{"text": answer}]},
    }
    if calls is not None:
        named = [(call, {"q": "kettle"}) if isinstance(call, str) else call for call in calls]
        made["intermediate_data"] = {"tool_uses": [{"name": n, "args": a} for n, a in named]}
    return {**made, **fields}


def case(id="kettles", *turns, **fields):
    return {"eval_id": id, "conversation": list(turns) or [turn()], **fields}


def scenario(id="browse", start="Hello.", plan="Ask about kettles.", **fields):
    written = {"starting_prompt": start, "conversation_plan": plan, **fields}
    return {"eval_id": id, "conversation_scenario": written}


def judged(model=JUDGE, samples=None, rubrics=(), **fields):
    options = {"judge_model": model, "num_samples": samples}
    criterion = {"threshold": 0.5, "judge_model_options": {k: v for k, v in options.items() if v}}
    if rubrics:
        criterion["rubrics"] = [rubric(text) for text in rubrics]
    return {**criterion, **fields}


def rubric(text, **fields):
    return {"rubric_id": text.split()[0], "rubric_content": {"text_property": text}, **fields}


def write(path, document):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=2))
    return path


def save_evals(*cases, path="evals/core.evalset.json", criteria=None, **config):
    """With a test_config.json beside it, if any of a config is given."""
    if criteria is not None or config:
        write(Path(path).with_name("test_config.json"), {"criteria": criteria or {}, **config})
    return write(path, {"eval_set_id": "core", "eval_cases": list(cases) or [case()]})


def estimate(*args):
    return invoke_json("estimate", "shop.snapshot.json", *args, "--prices-on", DAY)


def estimate_text(*args):
    return invoke("estimate", "shop.snapshot.json", *args, "--prices-on", DAY)


def tier(*args):
    [only] = estimate(*args)["tiers"]
    return only


def calls_of(tier, role="agent"):
    return tier["likely"]["roles"].get(role, {"calls": 0})["calls"]


def prompt_of(tier, role="agent"):
    return tier["likely"]["roles"][role]["prompt"]


def findings(document, id):
    return [finding for finding in document["findings"] if finding["id"] == id]

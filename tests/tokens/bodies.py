"""One conversation, written out in each provider's format."""

import json

FLASH = "gemini-3.8-flash"
MODELS = [
    FLASH,
    "gemini-2.5-flash",
    "gemini-2.0-flash",
    "claude-sonnet-4-6",
    "claude-sonnet-5",
    "gpt-4.1",
    "gpt-5.4",
    "ollama/qwen3",
]
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string", "description": "Where to look."}},
    "required": ["city"],
}
ABOUT = {"name": "find_stock", "description": "Finds stock."}
ARGUMENTS = {"city": "Oslo"}
INSTRUCTION = "You run the stock room."


def gemini(result, name="find_stock"):
    return {
        "systemInstruction": {"parts": [{"text": INSTRUCTION}]},
        "tools": [{"functionDeclarations": [{**ABOUT, "parametersJsonSchema": SCHEMA}]}],
        "contents": [
            {"role": "user", "parts": [{"text": "Hello."}]},
            {"role": "model", "parts": [{"text": "Good day."}]},
            {"role": "user", "parts": [{"text": "What is left in Oslo?"}]},
            {"role": "model", "parts": [{"functionCall": {"name": name, "args": ARGUMENTS}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": name, "response": result}}]},
        ],
    }


def _opening():
    return [
        {"role": "user", "content": "Hello."},
        {"role": "assistant", "content": "Good day."},
        {"role": "user", "content": "What is left in Oslo?"},
    ]


def anthropic(result, name="find_stock"):
    call = {"type": "tool_use", "id": "c1", "name": name, "input": ARGUMENTS}
    reply = {"type": "tool_result", "tool_use_id": "c1", "content": json.dumps(result)}
    return {
        "system": INSTRUCTION,
        "tools": [{**ABOUT, "input_schema": SCHEMA}],
        "messages": [
            *_opening(),
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [reply]},
        ],
    }


def chat(result, name="find_stock"):
    call = {"id": "c1", "function": {"name": name, "arguments": json.dumps(ARGUMENTS)}}
    return {
        "tools": [{"type": "function", "function": {**ABOUT, "parameters": SCHEMA}}],
        "messages": [
            {"role": "system", "content": INSTRUCTION},
            *_opening(),
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": json.dumps(result)},
        ],
    }


def responses(result, name="find_stock"):
    call = {"call_id": "c1", "name": name, "arguments": json.dumps(ARGUMENTS)}
    return {
        "instructions": INSTRUCTION,
        "tools": [{"type": "function", **ABOUT, "parameters": SCHEMA}],
        "input": [
            *_opening(),
            {"type": "function_call", **call},
            {"type": "function_call_output", "call_id": "c1", "output": json.dumps(result)},
        ],
    }


def interactions(result, name="find_stock"):
    kinds = {"user": "user_input", "assistant": "model_output"}
    return {
        "system_instruction": INSTRUCTION,
        "tools": [{"type": "function", **ABOUT, "parameters": SCHEMA}],
        "input": [
            *(
                {"type": kinds[m["role"]], "content": [{"type": "text", "text": m["content"]}]}
                for m in _opening()
            ),
            {"type": "function_call", "id": "c1", "name": name, "arguments": ARGUMENTS},
            {"type": "function_result", "call_id": "c1", "name": name, "result": result},
        ],
    }


FORMATS = [
    (interactions, FLASH),
    (gemini, FLASH),
    (anthropic, "claude-sonnet-4-6"),
    (chat, "gpt-4.1"),
    (responses, "gpt-5.4"),
]


def asking(*parts):
    """A Gemini body of one user message."""
    return {"contents": [{"role": "user", "parts": list(parts)}]}


def tokens_of(count, kind):
    return sum(piece.tokens for piece in count.pieces if piece.kind == kind)


def columns(count):
    """An object schema, of about 13 tokens a column on Gemini 3."""
    fields = {f"f{n}": {"type": "string", "description": "A column"} for n in range(count)}
    return {"type": "object", "properties": fields}

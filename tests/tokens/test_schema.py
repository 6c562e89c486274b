import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adkprof.errors import AdkprofError
from adkprof.tokens.count import count_body, count_tools
from adkprof.tokens.schema import normalise
from tests.tokens.bodies import FLASH, MODELS, SCHEMA

TEXT = {"type": "string"}
names = st.from_regex(r"[a-z][a-z_]{0,8}", fullmatch=True)
schemas = st.recursive(
    st.fixed_dictionaries(
        {"type": st.sampled_from(["string", "integer", "boolean"])},
        optional={"description": st.text(max_size=20), "default": st.none() | st.integers()},
    ),
    lambda inner: (
        st.fixed_dictionaries({"type": st.just("array"), "items": inner})
        | st.fixed_dictionaries({"anyOf": st.lists(inner, min_size=2, max_size=3)})
        | st.fixed_dictionaries(
            {"type": st.just("object"), "properties": st.dictionaries(names, inner, max_size=3)}
        )
    ),
    max_leaves=6,
)
declarations = st.fixed_dictionaries(
    {"name": names, "description": st.text(max_size=30), "parametersJsonSchema": schemas}
)


def weigh(schema, model=FLASH):
    return count_tools([{"name": "t", "parameters_json_schema": schema}], model=model)[0].tokens


def body_with(tools):
    return {"contents": ["Hi"], "tools": [{"functionDeclarations": tools}]}


def reverse_keys(value):
    if isinstance(value, dict):
        return {key: reverse_keys(value[key]) for key in reversed(value)}
    return [reverse_keys(item) for item in value] if isinstance(value, list) else value


@settings(derandomize=True, deadline=None)
@given(declarations, schemas, st.sampled_from(MODELS))
def test_key_order_does_not_matter(tool, data, model):
    def count(name, change):
        # Names of one size, so that the second count is made and not remembered.
        body = body_with([{**tool, "name": name}])
        call = {"functionCall": {"name": "t", "args": data}}
        reply = {"functionResponse": {"name": "t", "response": data}}
        body["contents"] += [{"role": "model", "parts": [call]}, {"parts": [reply]}]
        return [piece.tokens for piece in count_body(change(body), model=model).pieces]

    assert count("a", lambda body: body) == count("b", reverse_keys)


@settings(derandomize=True, deadline=None)
@given(st.lists(declarations, max_size=3), declarations, st.sampled_from(MODELS))
def test_adding_a_tool_raises_the_count_and_changes_no_other_tool(tools, more, model):
    before = count_body(body_with(tools), model=model)
    after = count_body(body_with([*tools, more]), model=model)

    assert after.total > before.total
    assert after.tools[:-1] == before.tools


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ({"anyOf": [TEXT, {"type": "null"}]}, {**TEXT, "nullable": True}),
        ({"type": ["string", "null"]}, {**TEXT, "nullable": True}),
        ({"oneOf": [TEXT, {"type": "integer"}]}, {"anyOf": [TEXT, {"type": "integer"}]}),
        ({"const": "a"}, {"enum": ["a"]}),
        ({"type": "STRING", "max_length": 3}, {**TEXT, "maxLength": 3}),
        ({"type": 1}, TEXT),
        ({**TEXT, "$schema": "x", "examples": ["a"], "$defs": {"Unused": SCHEMA}}, TEXT),
        ({"$ref": "#/$defs/a~1b", "title": "T", "$defs": {"a/b": TEXT}}, {**TEXT, "title": "T"}),
        ({"allOf": [SCHEMA, {"required": ["x"]}]}, {**SCHEMA, "required": ["city", "x"]}),
        ({"$ref": "#/$defs/all/1", "$defs": {"all": [SCHEMA, TEXT]}}, TEXT),
        ({"$ref": "#/$defs/Missing"}, {}),
        ({"$ref": "https://example.com/schema.json"}, {}),
    ],
)
def test_a_schema_is_reduced_to_what_gemini_keeps(written, kept):
    assert normalise(written) == kept


def test_a_reference_costs_its_target_at_each_use():
    reference = {"$ref": "#/$defs/Place"}
    referring = {"properties": {"a": reference, "b": reference}, "$defs": {"Place": SCHEMA}}

    assert weigh(referring) == weigh({"properties": {"a": SCHEMA, "b": SCHEMA}})


def test_unused_definitions_are_free_on_gemini_and_billed_on_claude():
    padded = {**SCHEMA, "$defs": {"Unused": {"description": " word" * 500}}}

    assert weigh(padded) == weigh(SCHEMA)
    assert weigh(padded, "claude-sonnet-4-6") > weigh(SCHEMA, "claude-sonnet-4-6") + 500


def test_a_recursive_schema_is_written_out_to_five_levels():
    reference = {"$ref": "#/$defs/Node"}
    node = {"description": "A node", "properties": {"next": reference}}

    assert str(normalise({**reference, "$defs": {"Node": node}})).count("A node") == 5


def doubling(levels, leaf):
    definitions = {"D0": leaf}
    for n in range(levels):
        half = {"$ref": f"#/$defs/D{n}"}
        definitions[f"D{n + 1}"] = {"properties": {"a": half, "b": half}}
    return {"$ref": f"#/$defs/D{levels}", "$defs": definitions}


@pytest.mark.parametrize(
    "schema",
    [
        doubling(60, TEXT),
        doubling(10, {"description": "long " * 200_000}),
        {"allOf": [{"properties": {f"p{n}": TEXT}} for n in range(20_000)]},
    ],
)
@pytest.mark.parametrize("model", [FLASH, "gpt-5.4"])
def test_references_that_multiply_are_refused_at_the_limit(schema, model):
    with pytest.raises(AdkprofError, match=r"the tool 't'.* past the limit of 5,000,000 char"):
        weigh(schema, model)


def test_a_doubling_chain_is_refused_without_being_written_out():
    class Leaf(dict):
        visits = 0

        def items(self):
            self.visits += 1
            return super().items()

    leaf = Leaf(TEXT)
    with pytest.raises(AdkprofError, match="past the limit"):
        normalise(doubling(60, leaf))
    assert leaf.visits == 1


def test_what_one_use_of_a_reference_adds_stays_out_of_the_others():
    reference = {"$ref": "#/$defs/Name"}
    uses = {"a": {**reference, "description": "Only a"}, "b": reference}

    assert normalise({"properties": uses, "$defs": {"Name": TEXT}})["properties"]["b"] == TEXT


def test_claude_is_sent_references_as_they_are():
    assert weigh(doubling(60, TEXT), "claude-sonnet-4-6") < 5_000


def test_a_chain_too_long_to_follow_is_refused():
    chain = {f"D{n}": {"$ref": f"#/$defs/D{n + 1}"} for n in range(5_000)}

    with pytest.raises(AdkprofError, match="nested too deeply"):
        weigh({"$ref": "#/$defs/D0", "$defs": chain})

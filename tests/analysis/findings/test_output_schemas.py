from dataclasses import replace

from adkprof.records.prompt import Tool
from tests.support.calls import make_call
from tests.support.findings import CACHED, INPUT, finding

ID = "output-schemas"


def call(output_schema, name="get_job", **fields):
    made = make_call(tools={name: 200 + output_schema}, **fields)
    return replace(made, tools=(Tool(name, 200 + output_schema, output_schema),))


def test_output_schemas_that_dominate_are_priced_net_of_caching():
    found = finding(ID, [call(2_000, user=300), call(2_000, user=300, cached=2_200)])
    assert found.saving_usd == 2_000 * INPUT + 2_000 * CACHED
    assert "80% of the prompt" in found.message
    assert "get_job" in found.message
    assert "include_output_schema=False" in found.fix


def test_a_dry_run_shows_them_too():
    assert finding(ID, [call(2_000, basis="predicted")]).saving_usd == 2_000 * INPUT


def test_light_or_minor_output_schemas_are_left_alone():
    assert finding(ID, [call(900)]) is None
    assert finding(ID, [call(2_000, instruction=8_000)]) is None
    assert finding(ID, [call(2_000, name="set_model_response")]) is None

"""What to change, and what it saves: one module per finding."""

from adkprof.analysis.documents.common import Finding
from adkprof.analysis.documents.profile import Profile
from adkprof.analysis.findings.cache_loses_money import cache_loses_money
from adkprof.analysis.findings.cache_miss import cache_miss
from adkprof.analysis.findings.evidence import Evidence
from adkprof.analysis.findings.large_tool_result import large_tool_result
from adkprof.analysis.findings.long_context import long_context
from adkprof.analysis.findings.mcp_result_twice import mcp_result_twice
from adkprof.analysis.findings.models import model_outlook
from adkprof.analysis.findings.output_limit import answer_cut_off, near_output_limit
from adkprof.analysis.findings.output_schemas import output_schemas
from adkprof.analysis.findings.ranking import ranked
from adkprof.analysis.findings.repeated_tool_call import repeated_tool_call
from adkprof.analysis.findings.thinking_dominates import thinking_dominates
from adkprof.analysis.findings.too_many_tools import too_many_tools
from adkprof.analysis.findings.uncached_prefix import uncached_prefix
from adkprof.analysis.findings.unused_tools import unused_tools
from adkprof.prices.book import PriceBook
from adkprof.records.call_set import CallSet
from adkprof.settings import Settings

# Findings without a saving keep this order.
FINDERS = (
    answer_cut_off,
    near_output_limit,
    unused_tools,
    output_schemas,
    too_many_tools,
    thinking_dominates,
    cache_miss,
    cache_loses_money,
    uncached_prefix,
    large_tool_result,
    mcp_result_twice,
    repeated_tool_call,
    long_context,
    model_outlook,
)


def find(
    call_set: CallSet, profile: Profile, book: PriceBook, *, settings: Settings, agent: str | None
) -> list[Finding]:
    """Largest saving first. `agent` is how the user named their agent, if they did."""
    evidence = Evidence(call_set, profile, book, settings.keep_tools, agent)
    return ranked((finding for finder in FINDERS for finding in finder(evidence)), settings)

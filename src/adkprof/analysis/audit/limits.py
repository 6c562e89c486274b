"""Holds an audit to the limits that CI sets."""

from adkprof.analysis.documents.audit import Audit
from adkprof.errors import LimitExceeded
from adkprof.records.words import counted, listed


def check_limits(audit: Audit, *, max_tokens: int | None, fail_on_unused: bool) -> None:
    for agent in audit.agents:
        if max_tokens is not None and agent.tokens > max_tokens:
            raise LimitExceeded(
                f"the tools of {agent.name} weigh {agent.tokens:,} tokens a call, over the limit"
                f" of {max_tokens:,}"
            )
    if not fail_on_unused:
        return
    tools = [(toolset.agent, tool) for toolset in audit.toolsets for tool in toolset.tools]
    if unused := dict.fromkeys(tool.name for _, tool in tools if tool.status == "unused"):
        raise LimitExceeded(f"{counted(len(unused), 'unused tool')}: {listed(unused)}")
    if unknown := dict.fromkeys(agent for agent, tool in tools if tool.status == "unknown"):
        raise LimitExceeded(
            f"--fail-on-unused could not be checked: there is no evidence of use for"
            f" {listed(unknown)}; name some with --usage"
        )

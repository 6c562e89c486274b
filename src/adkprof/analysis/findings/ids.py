"""Every finding's id. Settings name them, so an id is never renamed."""

FINDING_IDS = (
    # In a profile. An audit and an estimate share some.
    "unused-tools",
    "output-schemas",
    "too-many-tools",
    "answer-cut-off",
    "near-output-limit",
    "thinking-dominates",
    "cache-miss",
    "cache-loses-money",
    "uncached-prefix",
    "large-tool-result",
    "mcp-result-twice",
    "repeated-tool-call",
    "long-context",
    "model-retired",
    "model-rerouted",
    "price-change",
    # In an audit.
    "unused-toolset",
    "filter-unknown-name",
    "filter-prefixed-name",
    "filter-empty",
    "filter-not-a-list",
    "tool-name-clash",
    "needed-tool-held-back",
)

"""A renderer for each model family, and the choice between them."""

from functools import lru_cache

from adkprof.tokens.families.gemini3 import Gemini3
from adkprof.tokens.families.rule import Rule
from adkprof.tokens.request import Api


@lru_cache(maxsize=256)
def rule_for(model: str, vertex: bool, api: Api) -> Rule:
    return Gemini3()

"""What an exception says about whether a request was billed."""

import re
from collections.abc import Iterator

from adkprof.records.call import Outcome

# By class name: httpx, aiohttp, requests and each SDK have their own, and some wrap the others'.
_NEVER_CONNECTED = re.compile("Connect(Error|Timeout)|Connector|ConnectionRefused|gaierror|PoolT")
_LOST_UNDER_WAY = re.compile(
    "Timeout|Connection|Disconnect|Transport|ReadError|Protocol|Payload|Decod|ApiResponse|MidStream"
)


def outcome_of(error: BaseException) -> Outcome:
    """For a request that failed before any response to it arrived."""
    names = " ".join(cls.__name__ for cause in _causes(error) for cls in type(cause).__mro__)
    if not isinstance(error, Exception):
        return "cut_short"
    if _NEVER_CONNECTED.search(names):
        return "rejected"
    # LiteLLM gives a timeout a status of its own making, so the status cannot decide this.
    return "cut_short" if _LOST_UNDER_WAY.search(names) else "rejected"


def describe(error: BaseException) -> str:
    """The type and status only: the text may quote the prompt."""
    statuses = (getattr(error, name, None) for name in ("status_code", "code"))
    status = next((status for status in statuses if isinstance(status, int)), "")
    return f"{type(error).__name__} {status}".strip()


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__

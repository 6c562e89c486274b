"""A cap's account, as a report shows it."""

from adkprof.analysis.documents.profile import CapState
from adkprof.capture.cap.account import Account


def cap_state(account: Account | None) -> CapState | None:
    if account is None:
        return None
    return CapState(
        max_usd=account.limits.usd,
        max_tokens=account.limits.tokens,
        charged_usd=account.charged.usd,
        charged_tokens=account.charged.tokens,
        failure=account.failure,
    )

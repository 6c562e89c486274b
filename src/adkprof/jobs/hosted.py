"""A run that several processes record, as `run`, `record` and the pytest plugin report it."""

from contextlib import AbstractContextManager

from adkprof.analysis.breakdown import LOST_IN_SUMS
from adkprof.analysis.documents.profile import CapState, Profile
from adkprof.capture.cap.account import Account, Limits
from adkprof.capture.launch.session import INSTALL, Hosted, Session, hosting
from adkprof.jobs.report import profile_of
from adkprof.jobs.workspace import Workspace
from adkprof.records.run import Note, Run
from adkprof.store import Store


def host(workspace: Workspace, run: Run, limits: Limits | None) -> AbstractContextManager[Hosted]:
    rates, day = workspace.project.prices_file, workspace.prices_on
    return hosting(run, workspace.store_folder, limits, rates_file=rates, prices_on=day)


def hosted_profile(
    hosted: Hosted, workspace: Workspace, notes: list[Note], *, by: str | None = None
) -> Profile:
    call_set = hosted.calls(notes)
    if by in LOST_IN_SUMS and any(call.summed for call in call_set.calls):
        with Store.open(hosted.session.store) as store:
            singly = store.calls(hosted.selection(), per_tool=False)
            profile = profile_of(call_set, workspace, by=by, singly=singly)
    else:
        profile = profile_of(call_set, workspace, by=by)
    profile.cap = cap_state(hosted.account())
    return profile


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


def unrecorded(session: Session) -> str:
    """Empty unless a process imported ADK and could not load the recorder."""
    causes = session.unrecorded()
    return "; ".join([*causes, INSTALL]) if causes else ""


def gap_notes(gap: str) -> list[Note]:
    return [Note("process-not-recorded", f"A process was not recorded: {gap}.")] if gap else []

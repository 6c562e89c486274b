"""The last step for the findings of every command."""

from collections.abc import Iterable

from adkprof.analysis.documents.common import Finding
from adkprof.analysis.findings.ids import FINDING_IDS
from adkprof.errors import AdkprofError, did_you_mean
from adkprof.settings import Settings


def ranked(findings: Iterable[Finding], settings: Settings) -> list[Finding]:
    """Those that are not silenced, largest saving first. Equals keep their order."""
    check_ignored(settings)
    kept = [finding for finding in findings if finding.id not in settings.ignore_findings]
    return sorted(kept, key=lambda finding: -(finding.saving_usd or 0))


def check_ignored(settings: Settings) -> None:
    for name in settings.ignore_findings:
        if name not in FINDING_IDS:
            raise AdkprofError(
                f"ignore_findings: there is no finding {name!r}{did_you_mean(name, FINDING_IDS)}"
            )

"""Chooses the charts of each kind of document."""

from dataclasses import dataclass

from adkprof.analysis.charts.flame import Frame, Measure, flame
from adkprof.analysis.charts.prompts import PromptChart, prompt_chart
from adkprof.analysis.documents.common import Document, Totals
from adkprof.analysis.documents.profile import Profile

_FRAMES_IN_A_PAGE = 400


@dataclass(frozen=True)
class FlameGraph:
    subject: str  # empty when the document has only one
    totals: Totals
    roots: dict[Measure, Frame]

    @property
    def frames(self) -> list[Frame]:
        return [frame for root in self.roots.values() for frame in root.walk()]


Figure = FlameGraph | PromptChart


def figures(document: Document) -> list[Figure]:
    """The one that says most comes first."""
    drawn: list[Figure | None] = []
    if isinstance(document, Profile):
        drawn = [_flame_graph(document, "", _FRAMES_IN_A_PAGE), prompt_chart(document)]
    return [figure for figure in drawn if figure]


def _flame_graph(profile: Profile, subject: str, frames: int) -> FlameGraph | None:
    measures: tuple[Measure, ...] = ("dollars", "tokens")
    roots = {
        measure: root
        for measure in measures
        if (root := flame(profile, measure, most_frames=frames // len(measures)))
    }
    return FlameGraph(subject, profile.totals, roots) if roots else None

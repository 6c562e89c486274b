"""What all the cases of one estimate share."""

from dataclasses import dataclass, field
from datetime import datetime

from adkprof.estimate.cast import Cast
from adkprof.estimate.history.knowledge import History
from adkprof.estimate.judges.rehearsal import Rehearsal
from adkprof.estimate.what_if import WhatIf
from adkprof.prices.book import PriceBook


@dataclass(frozen=True)
class Stage:
    cast: Cast  # with the what-if applied
    history: History
    book: PriceBook
    at: datetime
    what_if: WhatIf
    rehearsals: dict[str, Rehearsal] = field(default_factory=dict)  # shared between what-ifs

"""The Charts tab. A wide screen shows four charts at a time."""

from textual.app import ComposeResult
from textual.containers import Grid

from pbrl_tui.explain.charts import charts
from pbrl_tui.explain.history import estimate
from pbrl_tui.explain.study import Study
from pbrl_tui.tui.screens.workbench.parts import Listing, Tab, ink
from pbrl_tui.tui.screens.workbench.pictures import FigureView


class ChartsTab(Tab):
    TITLE, KEY = "Charts", "c"

    @classmethod
    def suits(cls, study: Study) -> bool:
        return True

    def compose(self) -> ComposeResult:
        yield Listing()
        with Grid():
            yield from (FigureView() for _ in range(4))

    def draw(self) -> None:
        self._figures = charts(self.study)
        if self.study.scores and len(self.study.versions) > 1:
            rule = min(self.selection.rule, len(self.study.rules) - 1)
            self._figures.append(estimate(self.scores, self.study.versions, rule))
        title = "Charts" if self._figures else "Nothing to chart yet"
        self.query_one(Listing).show(title, range(len(self._figures)), lambda i: ink(self._figures[i].title))
        self.on_listing_moved()

    def on_listing_moved(self) -> None:
        chosen, together = self.query_one(Listing).chosen or 0, 4 if self.screen.has_class("-wide") else 1
        page = self._figures[chosen - chosen % together :][:together]
        for position, view in enumerate(self.query(FigureView)):
            view.display = position < len(page)
            if view.display:
                view.set_class(position == chosen % together and together > 1, "chosen")
                view.draw(page[position])

"""The progress bar on a terminal."""

import sys
import time
from collections.abc import Iterable

from rich import progress
from rich.console import Console, RenderableType

from gpuspectral.results import SILENT_SECONDS, Progress, creep


class Bar(progress.Progress):
    """Rich redraws this from a thread of its own, so it moves even inside one long step, such as parsing a file."""

    def __init__(self) -> None:
        self.reported, self.fraction, self.moved_at = Progress("", 0), 0.0, time.monotonic()
        console = Console(file=sys.stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
        stage = progress.TextColumn("{task.description:<12}")
        columns = stage, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
        super().__init__(*columns, console=console, transient=True, disable=not console.is_interactive)
        self.add_task("", total=100)

    def show(self, now: Progress) -> None:
        """The ``progress=`` callback. Within a stage the bar does not fall back from where it has crept to."""
        has_crept_past = now.stage == self.reported.stage and self.reported.fraction <= now.fraction <= self.fraction
        if not has_crept_past:
            self.fraction, self.moved_at = now.fraction, time.monotonic()
        self.reported = now

    def get_renderables(self) -> Iterable[RenderableType]:
        if time.monotonic() - self.moved_at > SILENT_SECONDS:
            self.fraction, self.moved_at = creep(self.fraction), time.monotonic()
        for task in self.task_ids:  # Rich stops the clock of a full bar, and another stage may follow.
            self.update(task, description=self.reported.stage, completed=99 * self.fraction)
        return super().get_renderables()

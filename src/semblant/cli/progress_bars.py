"""Report progress on stderr: a live bar in a terminal, and otherwise periodic lines."""

import sys
import time
from typing import TYPE_CHECKING, Self

import click

from semblant.common.formatting import format_duration
from semblant.progress import Progress

if TYPE_CHECKING:
    from rich.progress import Progress as Display

_BAR_DELAY_SECONDS = 0.3
_LINE_INTERVAL_SECONDS = 10
_NO_PROGRESS = Progress("", 0, None, "")


class ProgressBars:
    """Displays the progress of one run after another. A run consists of stages."""

    def __init__(self) -> None:
        self._display: Display | None = None
        self._stage_start = _NO_PROGRESS  # the first report of the current stage
        self._run_start_time = self._stage_start_time = self._last_line_time = time.monotonic()
        self._is_idle = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish_progress()

    def finish_progress(self) -> float:
        """Remove the bar, and return the run's seconds. The next update starts another run."""
        if self._display:
            self._display.stop()
        seconds = 0 if self._is_idle else time.monotonic() - self._run_start_time
        self._display = None
        self._is_idle = True
        self._stage_start = _NO_PROGRESS
        return seconds

    def update_progress(self, progress: Progress) -> None:
        """Show `progress` on stderr, as a live bar in a terminal after `_BAR_DELAY_SECONDS`.

        Without a terminal, print a line every `_LINE_INTERVAL_SECONDS`, and at the start of a stage
        that counts bytes or steps.
        """
        now = time.monotonic()
        if self._is_idle:
            self._run_start_time = self._last_line_time = now
            self._is_idle = False
        is_new_stage = progress.stage != self._stage_start.stage
        if is_new_stage:
            self._stage_start = progress
            self._stage_start_time = now
        if sys.stderr.isatty():
            if now - self._run_start_time > _BAR_DELAY_SECONDS:
                self._draw_bar(progress, self._format_detail(progress, now))
        elif now - self._last_line_time > _LINE_INTERVAL_SECONDS or (
            is_new_stage and progress.unit in ("bytes", "steps")
        ):
            click.echo(f"{progress.stage}: {self._format_detail(progress, now)}", err=True)
            self._last_line_time = now

    def _format_detail(self, progress: Progress, now: float) -> str:
        """Return the counts of `progress`, and its rate and remaining time once those are known."""
        scale, unit = (1e6, "MB") if progress.unit == "bytes" else (1, progress.unit)
        if progress.total is None:
            return f"{progress.done / scale:,.0f} {unit}" if progress.done else "under way"
        detail = f"{progress.done / scale:,.0f} of {progress.total / scale:,.0f} {unit}"
        completed_count = progress.done - self._stage_start.done
        elapsed_seconds = now - self._stage_start_time
        if progress.total and completed_count > 0 and elapsed_seconds > 0.5 and unit != "steps":
            rate = completed_count / elapsed_seconds
            remaining_time = format_duration((progress.total - progress.done) / rate)
            detail += f", {rate / scale:,.1f} {unit}/s, {remaining_time} left"
        return detail

    def _draw_bar(self, progress: Progress, detail: str) -> None:
        """Update the live bar, creating it for a new stage."""
        from rich.console import Console
        from rich.progress import BarColumn
        from rich.progress import Progress as Display

        if not self._display:
            self._display = Display(
                "{task.description}",
                BarColumn(24),
                "{task.fields[detail]}",
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                refresh_per_second=4,
            )
            self._display.start()
        tasks = self._display.tasks
        if not tasks or tasks[0].description != progress.stage:
            for task in tasks:
                self._display.remove_task(task.id)
            self._display.add_task(progress.stage, total=progress.total, detail=detail)
        self._display.update(self._display.task_ids[0], completed=progress.done, detail=detail)

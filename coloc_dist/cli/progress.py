"""Runs, shows the progress, and sums up."""

import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import typer

from coloc_dist.api.running import submit
from coloc_dist.api.submission import Submission
from coloc_dist.cli.summary import summary
from coloc_dist.text import cell

PLAIN_SECONDS = 10  # between lines, when not on a terminal


def follow(sources: Any, out: str, **options: Any) -> None:
    start = time.monotonic()
    try:
        with submit(sources, out, **options) as submission:
            if earlier := submission.earlier:
                _say(f"Results of other settings or another version went to {earlier.folder}")
            if retired := ", ".join(map(cell, submission.retired)):
                _say(f"Moved to earlier/, as the sources no longer hold them: {retired}")
            if submission.dashboard:
                _say(f"Dashboard: {submission.dashboard}")
            if not submission.wait(0):
                (_show_bar if sys.stderr.isatty() else _show_lines)(submission)
            result = submission.result()
    except KeyboardInterrupt:
        _say("Stopped. Finished work is kept: run the same command again to carry on.")
        raise typer.Exit(130) from None
    print(summary(result, time.monotonic() - start))
    if result.failed or any(record.unmerged for record in result.classes):
        raise typer.Exit(1)


def _show_bar(submission: Submission) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(bar_width=20), TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False
    ) as bar:
        task = bar.add_task("")
        for done, total, text in _states(submission, 0.25):
            bar.update(task, completed=done, total=total, description=text, refresh=True)


def _show_lines(submission: Submission) -> None:
    for _, _, text in _states(submission, PLAIN_SECONDS):
        _say(text)


def _states(submission: Submission, seconds: float) -> Iterator[tuple[int, int, str]]:
    start, progress = time.monotonic(), submission.progress
    while True:
        done, total = progress.images()
        classes = len(submission.futures)
        text = f"{done:,}/{total:,} images, {progress.classes_done:,}/{classes:,} classes"
        if not progress.threads:
            text += ", waiting for a worker"
        elif progress.merged[1]:
            text += ", merging {:,}/{:,}".format(*progress.merged)
        elif progress.extracted:
            rate = progress.extracted / (time.monotonic() - start)
            left = f"{timedelta(seconds=round((total - done) / rate))} left"
            text += f", {rate:.1f} images/s, {left if done < total else 'boxing'}"
        yield done, total, text
        if submission.wait(seconds):
            return


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)

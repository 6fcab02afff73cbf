"""Notes, warnings and progress. All go to standard error, which keeps standard output for results."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn as Bar
from rich.progress import MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

# Markup is off because messages quote users' file and class names.
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def note(message: str) -> None:
    stderr.print(message)


def warn(message: str) -> None:
    stderr.print(f"Warning: {message}", style="yellow")


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar with the time left; call what it yields with each amount done. A log file gets lines instead."""
    columns = TextColumn("{task.description}", markup=False), Bar(), MofNCompleteColumn()
    shown = stderr.is_terminal
    with Progress(*columns, TimeRemainingColumn(), console=stderr, transient=True, disable=not shown) as bar:
        task = bar.add_task(title, total=total)
        done, next_line = 0, time.monotonic() + 5
        first: tuple[float, int] | None = None  # the pace counts from here, since a first step includes setting up

        def advance(amount: int) -> None:
            nonlocal done, next_line, first
            done += amount
            bar.advance(task, amount)
            now = time.monotonic()
            since, done_then = first = first or (now, done)
            if not shown and now > next_line and done_then < done < total:
                left = timedelta(seconds=round((now - since) * (total - done) / (done - done_then)))
                note(f"{title}: {done}/{total}, {left} left")
                next_line = now + 60

        yield advance

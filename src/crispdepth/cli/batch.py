"""Work through a command's photos."""

from collections.abc import Callable, Sequence
from pathlib import Path

from crispdepth.cli.console import complain, note, progress_bar
from crispdepth.errors import CrispdepthError
from crispdepth.io.jobs import Job


def run_jobs(
    jobs: Sequence[Job], work: Callable[[Job], None], doing: str, result: str, output: Path
) -> int:
    """Among several photos, one that fails is named and skipped. Returns how many did."""
    failed = 0
    with progress_bar() as progress:
        for job in progress.track(jobs, description=doing):
            try:
                work(job)
            except CrispdepthError as error:
                if len(jobs) == 1:
                    raise
                named = str(error).startswith(str(job.photo))
                complain(error if named else CrispdepthError(f"{job.photo}: {error}"))
                failed += 1
    done = f"{len(jobs) - failed} of {len(jobs)} photos" if len(jobs) > 1 else "1 photo"
    note(f"Wrote {result} depth for {done} to {output}")
    return failed

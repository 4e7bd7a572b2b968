"""Work through a command's photos and clips. Reading, the network and writing overlap."""

import errno
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

from crispdepth.cli.console import complain, note, progress_bar, reporter
from crispdepth.depth import Depth
from crispdepth.effects.files import save_map
from crispdepth.errors import CrispdepthError, first_line, naming
from crispdepth.io.finding import is_clip
from crispdepth.io.jobs import Job
from crispdepth.io.naming import origin_of
from crispdepth.io.photo import Photo, photo_pixels
from crispdepth.io.results import made_from
from crispdepth.video.run import Finder, Options, run_clip

_BATCH_PIXELS = 50_000_000
Given = TypeVar("Given")
Made = TypeVar("Made")


def run_jobs(
    jobs: Sequence[Job],
    read: Callable[[Job], Given],
    work: Callable[[list[Given]], Sequence[Made]],
    write: Callable[[Job, Given, Made], None],
    doing: str,
    batch: int = 1,
) -> int:
    """Of the jobs, those that are photos. One that fails is named and skipped. Returns how many.

    One batch is read ahead and one written behind, so memory does not grow with their number.
    """
    failed, photos = list[Job](), [each for each in jobs if not is_clip(each.photo)]
    if not photos:
        return 0

    def skip(job: Job, error: CrispdepthError) -> None:
        if len(jobs) == 1:
            raise error
        complain(CrispdepthError(naming(job.photo, error)))
        failed.append(job)

    def results(futures: list[tuple[Job, Future[Any]]]) -> Iterator[tuple[Job, Any]]:
        for job, future in futures:
            try:
                yield job, future.result()
            except CrispdepthError as error:
                skip(job, error)
            except OSError as error:
                skip(job, _own_fault(error))

    def worked(ready: list[tuple[Job, Given]]) -> Iterator[tuple[Job, Given, Made]]:
        try:
            made = work([given for _, given in ready])
            yield from ((*pair, each) for pair, each in zip(ready, made, strict=True))
        except CrispdepthError as error:
            if len(ready) == 1:
                skip(ready[0][0], error)
            else:
                yield from (found for each in ready for found in worked([each]))

    def written(job: Job, given: Given, made: Made) -> None:
        with made_from(origin_of(job.photo)):
            write(job, given, made)

    with ThreadPoolExecutor(2 * batch) as pool, progress_bar() as progress:
        task = progress.add_task(doing, total=len(photos))
        reads = (
            [(job, pool.submit(read, job)) for job in each] for each in _batches(photos, batch)
        )
        ahead, writes = next(reads, None), list[tuple[Job, Future[None]]]()
        while ahead is not None:
            count, ready = len(ahead), list(results(ahead))
            ahead = next(reads, None)
            done = list(worked(ready)) if ready else []
            deque(results(writes), 0)
            writes = [(each[0], pool.submit(written, *each)) for each in done]
            del ready, done
            progress.advance(task, count)
        deque(results(writes), 0)
    return len(failed)


def _own_fault(error: OSError) -> CrispdepthError:
    """A name that is too long fails one photo. A full disk would fail them all, so it is raised."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
        raise error
    return CrispdepthError(f"{error.filename}: {first_line(error)}")


def _batches(jobs: Sequence[Job], most: int) -> Iterator[Sequence[Job]]:
    """Large photos go in smaller batches."""
    start = 0
    while start < len(jobs):
        pixels = accumulate(photo_pixels(each.photo) for each in jobs[start : start + most])
        count = max(1, sum(each <= _BATCH_PIXELS for each in pixels)) if most > 1 else 1
        yield jobs[start : start + count]
        start += count


def run_clips(jobs: Sequence[Job], find: Callable[[Job], Finder], options: Options) -> int:
    """Of the jobs, those that are clips. Returns how many failed."""
    failed = 0
    for job in (each for each in jobs if is_clip(each.photo)):
        try:
            with reporter() as show, made_from(origin_of(job.photo)):
                run_clip(job, find(job), options, show)
        except (CrispdepthError, OSError) as error:
            if len(jobs) == 1:
                raise
            complain(_own_fault(error) if isinstance(error, OSError) else error)
            failed += 1
    return failed


def save_depth(job: Job, photo: Photo, depth: Depth, matte: bool) -> None:
    for name, path in job.outputs.items():
        save_map(path, name, photo, depth, matte)


def check_matte(jobs: Sequence[Job], matte: bool) -> None:
    if matte and "exr" not in jobs[0].outputs:
        raise CrispdepthError("--matte goes into EXR files; give --format exr")


def report(jobs: Sequence[Job], failed: int, result: str, output: Path) -> None:
    kinds = sorted({"video" if is_clip(each.photo) else "photo" for each in jobs})
    several = f"{len(jobs) - failed} of {len(jobs)} {'s and '.join(kinds)}s"
    done = several if len(jobs) > 1 else f"1 {kinds[0]}"
    held = {format.name: format.holds for job in jobs for format in job.plan if format.holds}
    contents = "; ".join(f"{name}: {holds}" for name, holds in held.items() if name != "preview")
    note(f"Wrote {result} depth for {done} to {output}" + f" ({contents})" * bool(contents))

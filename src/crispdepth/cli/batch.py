"""Work through a command's photos and clips. Reading, the network and writing overlap."""

import errno
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from crispdepth.cli.console import note, print_error, progress_bar, reporter
from crispdepth.depth import Depth
from crispdepth.effects.files import save_map
from crispdepth.errors import CrispdepthError, first_line, naming
from crispdepth.io.finding import is_clip
from crispdepth.io.jobs import Job
from crispdepth.io.naming import origin_of
from crispdepth.io.photo import Photo, photo_pixels
from crispdepth.io.results import made_from
from crispdepth.video.run import Options, run_clip

_BATCH_PIXELS = 50_000_000


Loaded = TypeVar("Loaded")
Result = TypeVar("Result")


class Pipeline(Generic[Loaded, Result]):
    """Reads one batch ahead of its caller and writes one behind, so memory does not grow with the
    number of photos. A job that fails is named and skipped, unless it is the only one.

        with Pipeline(jobs, read, write, "Predicting") as pipeline:
            for inputs in pipeline:
                with pipeline.skipping_faults():
                    pipeline.write(process(inputs))
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        read: Callable[[Job], Loaded],
        write: Callable[[Job, Loaded, Result], None],
        title: str,
        batch: int = 1,
    ) -> None:
        self.jobs, self.title, self.batch, self.failed = jobs, title, batch, 0
        self._read, self._write, self._pool = read, write, ThreadPoolExecutor(2 * batch)
        self._current: list[tuple[Job, Loaded]] = []
        self._waiting = deque[list[tuple[Job, Loaded]]]()
        self._writes: list[tuple[Job, Future[None]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def __iter__(self) -> Iterator[list[Loaded]]:
        """What `read` gave for each batch of photos. Clips are left to `run_clips`."""
        photos = [job for job in self.jobs if not is_clip(job.photo)]
        reads = (
            [(job, self._pool.submit(self._read, job)) for job in batch]
            for batch in _batches(photos, self.batch)
        )
        with progress_bar() as progress:
            task = progress.add_task(self.title, total=len(photos), visible=bool(photos))
            ahead = next(reads, None)
            while ahead is not None:
                count = len(ahead)
                self._waiting.append(self._results(ahead))
                ahead = next(reads, None)
                while self._waiting:
                    self._current = self._waiting.popleft()
                    if self._current:
                        yield [loaded for _, loaded in self._current]
                progress.advance(task, count)
            self._results(self._writes)

    @contextmanager
    def skipping_faults(self) -> Iterator[None]:
        """Around the work on a batch. If it fails, its jobs are tried again one by one."""
        try:
            yield
        except CrispdepthError as error:
            if len(self._current) == 1:
                self._skip(self._current[0][0], error)
            else:
                self._waiting.extend([pair] for pair in self._current)

    def write(self, outputs: Sequence[Result]) -> None:
        """Start to write the current batch's results."""
        earlier, self._writes = self._writes, []
        self._results(earlier)
        for (job, loaded), output in zip(self._current, outputs, strict=True):
            self._writes.append((job, self._pool.submit(self._write_sealed, job, loaded, output)))

    def _write_sealed(self, job: Job, loaded: Loaded, output: Result) -> None:
        with made_from(origin_of(job.photo)):
            self._write(job, loaded, output)

    def _results(self, futures: list[tuple[Job, Future[Any]]]) -> list[tuple[Job, Any]]:
        results = []
        for job, future in futures:
            try:
                results.append((job, future.result()))
            except CrispdepthError as error:
                self._skip(job, error)
            except OSError as error:
                self._skip(job, _own_fault(error))
        return results

    def _skip(self, job: Job, error: CrispdepthError) -> None:
        if len(self.jobs) == 1:
            raise error
        print_error(CrispdepthError(naming(job.photo, error)))
        self.failed += 1


def _own_fault(error: OSError) -> CrispdepthError:
    """A name that is too long fails one photo. A full disk would fail them all, so it is raised."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
        raise error
    return CrispdepthError(f"{error.filename}: {first_line(error)}")


def _batches(jobs: Sequence[Job], most: int) -> Iterator[Sequence[Job]]:
    """Large photos go in smaller batches."""
    start = 0
    while start < len(jobs):
        pixels = accumulate(photo_pixels(job.photo) for job in jobs[start : start + most])
        count = max(1, sum(total <= _BATCH_PIXELS for total in pixels)) if most > 1 else 1
        yield jobs[start : start + count]
        start += count


def run_clips(
    jobs: Sequence[Job], stream: Callable[[Job, Iterator[Photo]], Iterator[Depth]], options: Options
) -> int:
    """Run the jobs that are clips, and return how many failed. `stream` gives frames' depths."""
    failed = 0
    for job in (job for job in jobs if is_clip(job.photo)):
        try:
            with reporter() as show, made_from(origin_of(job.photo)):
                run_clip(job, partial(stream, job), options, show)
        except (CrispdepthError, OSError) as error:
            if len(jobs) == 1:
                raise
            print_error(_own_fault(error) if isinstance(error, OSError) else error)
            failed += 1
    return failed


def save_depth(job: Job, photo: Photo, depth: Depth, matte: bool) -> None:
    """Write each of the job's formats."""
    for name, path in job.outputs.items():
        save_map(path, name, photo, depth, matte)


def check_matte(jobs: Sequence[Job], matte: bool) -> None:
    """Refuse `--matte` where no output has room for it."""
    if matte and "exr" not in jobs[0].outputs:
        raise CrispdepthError("--matte goes into EXR files; give --format exr")


def report(jobs: Sequence[Job], failed: int, result: str, output: Path) -> None:
    """Say what was written, and what the files hold."""
    kinds = sorted({"video" if is_clip(job.photo) else "photo" for job in jobs})
    several = f"{len(jobs) - failed} of {len(jobs)} {'s and '.join(kinds)}s"
    done = several if len(jobs) > 1 else f"1 {kinds[0]}"
    held = {format.name: format.holds for job in jobs for format in job.plan if format.holds}
    contents = "; ".join(f"{name}: {holds}" for name, holds in held.items() if name != "preview")
    note(f"Wrote {result} depth for {done} to {output}" + f" ({contents})" * bool(contents))

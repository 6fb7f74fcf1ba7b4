# SPDX-License-Identifier: GPL-2.0
"""Share the cases out among guests, and show progress."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Event, Lock

from vm.host import Failure, progress
from vm.kernels import Kernel

from .cases import Case, Rig
from .measure import boot, measure, simulate
from .results import Run, Series


@dataclass(frozen=True)
class Job:
    """Cases that share a boot."""

    kernel: Kernel
    side: str
    cases: list[Case]


def plan(kernels: list[Kernel], cases: list[Case],
         wanted: Callable[[Kernel, Case, str], bool]) -> list[Job]:
    """Return the jobs. What is simulated counts for the first kernel."""
    shared = [[case for case in cases
               if case.rig is rig and not case.needs_own_guest] for rig in Rig]
    alone = [[case] for case in cases if case.needs_own_guest]
    jobs = [Job(kernel, side, [case for case in group
                               if wanted(kernel, case, side)])
            for group in shared + alone if group
            for side in group[0].rig.sides for kernel in kernels
            if group[0].rig is not Rig.SIMULATED or kernel == kernels[0]]
    return [job for job in jobs if job.cases]


class Runner:
    def __init__(self, jobs: list[Job],
                 on_series: Callable[[Series], None]) -> None:
        self._jobs = jobs
        self._on_series = on_series
        self._stopped = Event()
        self._start = time.monotonic()
        self._total = sum(len(job.cases) for job in jobs)
        self._lock = Lock()     # guards _done and calls of _on_series
        self._done = 0

    def run(self, parallel: int) -> None:
        """Real time depends on the host's load, so it is not parallel."""
        counted = [job for job in self._jobs
                   if job.cases[0].rig in (Rig.COUNTED, Rig.SIMULATED)]
        with ThreadPoolExecutor(parallel) as pool:
            try:
                futures = [pool.submit(self._run_job, job) for job in counted]
                for future in futures:
                    future.result()
            except KeyboardInterrupt:
                self._stopped.set()
                raise
        for job in self._jobs:
            if job not in counted:
                self._run_job(job)

    def _show(self, job: Job, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        progress(f"{minutes}:{seconds:02} [{self._done}/{self._total}] "
                 f"{job.kernel.name} {job.side}: {text}")

    def _show_run(self, job: Job, case: Case, done: int) -> None:
        if done > case.warm_ups:
            self._show(job, f"{case.name}, {done - case.warm_ups} of "
                       f"{case.runs} runs done")

    def _keep(self, job: Job, case: Case, runs: list[Run]) -> None:
        with self._lock:
            self._done += 1
            self._on_series(Series(job.kernel.name, job.kernel.release,
                                   case.name, job.side, runs))

    def _run_job(self, job: Job) -> None:
        if self._stopped.is_set():
            return
        if job.cases[0].rig is Rig.SIMULATED:
            for case in job.cases:
                self._show(job, case.name)
                self._keep(job, case, simulate(case, job.side))
            return
        step = "booting"
        self._show(job, step)
        try:
            with boot(job.kernel, job.side, job.cases[0]) as testbed:
                for case in job.cases:
                    if self._stopped.is_set():
                        return
                    step = case.name
                    self._show(job, step)
                    self._keep(job, case, measure(
                        testbed, case, partial(self._show_run, job, case)))
        except Failure as failure:
            self._stopped.set()
            raise Failure(f"{failure}\n{job.kernel.name} {job.side}: "
                          f"{step} failed") from None

"""Running jobs in the order that they need, each at most once."""

import logging
from collections.abc import Iterable
from graphlib import TopologicalSorter
from typing import Any, Self

from dask.system import CPU_COUNT

from dpdforge.jobs import store
from dpdforge.jobs.build import VERSION
from dpdforge.jobs.job import Failure, Job, JobError
from dpdforge.jobs.keys import key_of
from dpdforge.jobs.pool import Pool, Scheduler
from dpdforge.model.errors import InputError

logger = logging.getLogger(__name__)


class Runner:
    """Runs jobs on `workers` local processes (default: one a core), or through `scheduler`.

    Nothing is started or connected to until a job has to run.
    """

    def __init__(self, workers: int | None = None, scheduler: Scheduler | None = None) -> None:
        if workers is not None and scheduler is not None:
            raise InputError("a scheduler has workers of its own: drop --workers or --scheduler")
        if workers is not None and workers < 1:
            raise InputError(f"workers is {workers}: give at least 1")
        if isinstance(scheduler, str) and not scheduler.rpartition(":")[2].isdigit():
            raise InputError(f"scheduler is {scheduler!r}: give an address such as tcp://HOST:8786")
        self._where = workers or CPU_COUNT, scheduler
        self._pool: Pool | None = None
        self.ran = self.recalled = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the local workers, or leave the scheduler."""
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def run(self, jobs: Iterable[Job]) -> list[Any]:
        """Return each job's result. If any fail, finish the others and then raise JobError."""
        results = self.attempt(jobs)
        if failures := dict.fromkeys(each for each in results if isinstance(each, Failure)):
            raise JobError(failures)
        return results

    def attempt(self, jobs: Iterable[Job]) -> list[Any]:
        """Return each job's result, or the `Failure` of that job or of one that it needs."""
        jobs = list(jobs)
        try:
            results = self._work_through(_with_needs(jobs))
        except BaseException:
            self.close()  # What is in flight has nobody left to receive it.
            raise
        return [results[job] for job in jobs]

    def _work_through(self, graph: dict[Job, list[Job]]) -> dict[Job, Any]:
        order = TopologicalSorter(graph)
        order.prepare()
        results: dict[Job, Any] = {}
        unfinished: dict[str, list[Job]] = {}  # Jobs of one content share a key, and one run.
        waiting: list[str] = []

        def settle(jobs: list[Job], result: Any) -> None:
            results.update(dict.fromkeys(jobs, result))
            order.done(*jobs)

        def take_up(job: Job) -> None:
            for need in job.needs:
                if isinstance(results[need], Failure):
                    return settle([job], results[need])
            key = key_of((VERSION, job.call(results.__getitem__)))
            if key in unfinished:
                return unfinished[key].append(job)
            try:
                settle([job], store.recall(key))
                self.recalled += 1
            except KeyError:
                unfinished[key] = [job]
                waiting.append(key)

        while order.is_active():
            if ready := order.get_ready():
                for job in ready:
                    take_up(job)
                continue
            pool = self._pool = self._pool or Pool(*self._where)
            for _ in range(pool.room(len(waiting))):
                job = unfinished[key := waiting.pop(0)][0]
                pool.start(key, job.name, job.call(results.__getitem__))
            if finished := pool.finished():
                key, outcome = finished
                same = unfinished.pop(key)
                if isinstance(outcome, Failure):
                    settle(same, outcome)
                    logger.warning("[%d/%d] Failed: %s", len(results), len(graph), outcome)
                else:
                    settle(same, store.keep(key, outcome))
                    self.ran += 1
                    logger.info("[%d/%d] %s", len(results), len(graph), same[0].name)
        return results


def _with_needs(jobs: list[Job]) -> dict[Job, list[Job]]:
    graph, unseen = {}, list(jobs)
    for job in unseen:
        if job not in graph:
            graph[job] = job.needs
            unseen += job.needs
    return graph

"""The connection to a Dask scheduler: calls go in, and pickled results come out."""

import logging
import pickle
import queue
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from distributed import Client, Future, KilledWorker
from distributed.deploy.cluster import Cluster
from distributed.utils import silence_logging_cmgr

from dpdforge.jobs.build import VERSION
from dpdforge.jobs.job import Failure
from dpdforge.jobs.local import LocalWorkers
from dpdforge.jobs.parcel import execute, pack
from dpdforge.model.errors import ToolError

Scheduler = str | Cluster  # Its address, or the object that started it, which has its keys too.

_POLL_S = 0.5

logger = logging.getLogger(__name__)


class Pool:
    """The workers of `scheduler`, or else up to `workers` local ones."""

    def __init__(self, workers: int, scheduler: Scheduler | None) -> None:
        self._local = LocalWorkers(workers) if scheduler is None else None
        scheduler = self._local.cluster if self._local else scheduler
        self._address = getattr(scheduler, "scheduler_address", scheduler)
        with ExitStack() as stack, self._reaching():
            if self._local:
                stack.callback(self._local.close)
            self._client = Client(scheduler, set_as_default=False)
            stack.callback(self._leave)
            self.close = stack.pop_all().close
        self._arrays: dict[str, Future[bytes]] = {}
        self._flying: dict[Future[bytes | Failure], tuple[str, str]] = {}
        self._landed: queue.SimpleQueue[Future[bytes | Failure]] = queue.SimpleQueue()
        self._said_empty = False

    def room(self, waiting: int) -> int:
        """Return how many of the `waiting` jobs may start now.

        None queues on a worker, where Dask would blame it for a crash of the job ahead.
        """
        if self._local:
            self._local.provide_for(waiting + len(self._flying))
        with self._reaching():
            workers = len(self._client.nthreads())
        if not (workers or self._local or self._said_empty):
            logger.info("Waiting for a worker to join %s", self._address)
        self._said_empty = not workers
        return max(0, min(waiting, max(workers, 1) - len(self._flying)))

    def start(self, key: str, name: str, call: tuple[Any, ...]) -> None:
        content, arrays = pack(call)
        # As a task, an array stays with the scheduler. A scattered one would die with its worker.
        unlimited = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"})
        with self._reaching(), unlimited:
            for array in arrays.keys() - self._arrays.keys():
                pickled = pickle.dumps(arrays[array])
                self._arrays[array] = self._client.submit(bytes, pickled, key=f"array-{array}")
            shared = {array: self._arrays[array] for array in arrays}
            future = self._client.submit(execute, name, VERSION, content, shared, pure=False)
        self._flying[future] = key, name
        future.add_done_callback(self._landed.put)

    def finished(self) -> tuple[str, bytes | Failure] | None:
        """Wait a moment for a job to end, and return its key and outcome."""
        try:
            future = self._landed.get(timeout=_POLL_S)
        except queue.Empty:
            return None
        key, name = self._flying.pop(future)
        with self._reaching():
            try:
                return key, future.result()
            except KilledWorker as error:
                reason = f"{error.allowed_failures + 1} workers died running it: is memory short?"
            except (ImportError, RuntimeError) as error:  # Dask could not unpickle `execute`.
                reason = f"{error!r}: install dpdforge {VERSION} for the scheduler and each worker"
        return key, Failure(name, reason)

    def _leave(self) -> None:
        with silence_logging_cmgr(logging.CRITICAL):  # A lost scheduler has been reported already.
            self._client.close()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, CancelledError) as error:
            raise ToolError(
                f"cannot reach a Dask scheduler at {self._address} ({error}): check the address "
                "and that it is running. Finished jobs are stored"
            ) from error

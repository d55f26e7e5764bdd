"""A scheduler and worker processes on this machine, which only their owner can use.

Dask's own local workers come from `multiprocessing`, which runs a user's script again in each.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress

import dask
from distributed import LocalCluster, Security

from dpdforge.model.errors import ToolError

LOOPBACK = "127.0.0.1"  # Given no host, Dask listens on every interface.
_MOST_FALSE_STARTS = 3


class LocalWorkers:
    """Starts up to `most` workers as they are needed, and replaces each one that dies."""

    def __init__(self, most: int) -> None:
        self._most = most
        # Whoever can reach a scheduler can run code on its workers, and machines are often shared.
        security = Security.temporary()
        with dask.config.set({"distributed.scheduler.http.routes": []}):
            self.cluster = LocalCluster(
                n_workers=0,
                host=LOOPBACK,
                security=security,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
                silence_logs=logging.CRITICAL,
            )
        self._invitation = pickle.dumps((self.cluster.scheduler_address, security))
        self._keepers: list[threading.Thread] = []
        self._processes: list[subprocess.Popen[bytes]] = []
        self._starting = threading.Lock()
        self._closed = self._broken = False

    def provide_for(self, jobs: int) -> None:
        """See that there are workers for this many jobs at once."""
        if self._broken:
            raise ToolError("a worker process could not start: its error is above")
        while len(self._keepers) < min(jobs, self._most):
            self._keepers.append(threading.Thread(target=self._keep_one, daemon=True))
            self._keepers[-1].start()

    def close(self) -> None:
        with self._starting:
            self._closed = True
        for process in self._processes:
            process.kill()
        for keeper in self._keepers:
            keeper.join()
        self.cluster.close()

    def _keep_one(self) -> None:
        false_starts = 0
        while false_starts < _MOST_FALSE_STARTS and (process := self._start()):
            false_starts += 1
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError), process:
                process.stdin.write(self._invitation)
                process.stdin.flush()
                if process.stdout.readline():
                    false_starts = 0
                process.wait()
        self._broken = True

    def _start(self) -> subprocess.Popen[bytes] | None:
        settings = {
            "PYTHONPATH": os.pathsep.join(sys.path),
            "OMP_NUM_THREADS": "1",
            "NUMBA_NUM_THREADS": "1",
            "TQDM_DISABLE": "1",  # The bars of several workers would overwrite each other.
        }
        with self._starting:
            if self._closed:
                return None
            self._processes.append(
                subprocess.Popen(
                    [sys.executable, "-P", "-m", "dpdforge.jobs.worker"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | settings,
                    process_group=0,  # Ctrl-C is for the client alone.
                )
            )
            return self._processes[-1]

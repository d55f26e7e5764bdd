"""Small jobs that a worker can import, and a scheduler with stock Dask workers."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from distributed import LocalCluster


def noted(log, value, *needs):
    """Return `value` plus `needs`, and leave a line to show that it ran."""
    with log.open("a") as file:
        print(value, file=file)
    return value + sum(needs)


def fail():
    raise ZeroDivisionError("on purpose")


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


def crash_once(marker):
    if not marker.exists():
        marker.touch()
        crash()
    return "survived"


def spoil(array, tag):
    total = array.sum()
    array[:] = tag
    return total


def meet(folder, name, array):
    """Return only once another job is running too."""
    (folder / name).touch()
    wait_until(lambda: len(list(folder.iterdir())) == 2)
    return os.getpid()


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


@contextmanager
def cluster_on_loopback(workers, home):
    """Yield a cluster, and the processes of its stock Dask workers by name. They live in `home`."""
    hidden = "127.0.0.1:0"
    with ExitStack() as stack:
        cluster = LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": hidden},
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(cluster)
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host=127.0.0.1", f"--dashboard-address={hidden}", "--no-dashboard"]
        command += ["--no-nanny", "--nthreads=1"]
        environment = os.environ | {"DPDFORGE_CACHE": str(home), "OMP_NUM_THREADS": "1"}
        processes = {}
        for name in (f"worker{number}" for number in range(workers)):
            processes[name] = stack.enter_context(
                subprocess.Popen([*command, f"--name={name}"], cwd=home, env=environment)
            )
            stack.callback(processes[name].kill)
        wait_until(lambda: len(cluster.scheduler.workers) == workers)
        yield cluster, processes

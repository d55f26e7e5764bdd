"""The program of one local worker. Its standard input gives the scheduler's address and keys."""

import asyncio
import logging
import os
import pickle
import sys
import threading

import dask
from distributed import Security, Worker

from dpdforge.jobs.local import LOOPBACK


def _end_with_client() -> None:
    sys.stdin.buffer.read()  # The pipe closes however the client ends.
    os._exit(0)


async def _serve(address: str, security: Security) -> None:
    async with Worker(
        address,
        host=LOOPBACK,
        security=security,
        nthreads=1,
        memory_limit=0,
    ) as worker:
        print("joined", flush=True)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        await worker.finished()
    os._exit(0)  # A job that is still running would keep the process alive.


if __name__ == "__main__":
    scheduler = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_client, daemon=True).start()
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    dask.config.set({"distributed.worker.http.routes": []})
    asyncio.run(_serve(*scheduler))

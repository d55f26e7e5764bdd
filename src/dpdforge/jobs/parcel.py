"""A call as it travels to a worker, and how the worker makes it."""

import io
import pickle
import sys
import threading
import traceback
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from dpdforge.jobs.build import VERSION
from dpdforge.jobs.job import Failure
from dpdforge.jobs.keys import key_of
from dpdforge.model.errors import DpdforgeError

_LARGE_BYTES = 1 << 16
_ALONE = threading.Lock()  # Jobs in one process would draw from each other's random numbers.


def pack(call: tuple[Any, ...]) -> tuple[bytes, dict[str, Any]]:
    """Pickle `call` without its large arrays, and return those by key: jobs often share them."""
    content, arrays = io.BytesIO(), {}

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> str | None:
            if type(value) is not np.ndarray or value.nbytes < _LARGE_BYTES:
                return None
            arrays[key := key_of(value)] = value
            return key

    for name, module in list(sys.modules.items()):
        if name.startswith("_dpdforge_user_"):  # From a `file.py:name`, which no worker can import.
            cloudpickle.register_pickle_by_value(module)
    Pickler(content).dump(call)
    return content.getvalue(), arrays


def execute(
    name: str, client_version: str, content: bytes, arrays: dict[str, bytes]
) -> bytes | Failure:
    """Make a packed call on copies of its arguments, and return the pickled result."""
    if client_version != VERSION:
        return Failure(name, f"the worker has dpdforge {VERSION}: install {client_version} there")

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: str) -> Any:
            return pickle.loads(arrays[key])

    try:
        function, args, kwargs = Unpickler(io.BytesIO(content)).load()
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        with _ALONE, threadpool_limits(1):
            return bytes(cloudpickle.dumps(function(*args, **kwargs)))
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, DpdforgeError) else repr(error)
        return Failure(name, reason, traceback.format_exc())

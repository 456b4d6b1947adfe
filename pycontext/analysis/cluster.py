"""Joins a Ray cluster, or starts a private one for a single run."""

import importlib.util
import logging
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from pycontext.errors import InputError

LEAST_STORE_BYTES = 128 << 20
# To describe a TPU, Ray would ask the cloud's metadata service.
WITHOUT_ACCELERATORS: dict[str, Any] = {"num_gpus": 0, "resources": {"TPU": 0}}


@contextmanager
def kept_private() -> Iterator[None]:
    """Nodes that start in here listen on loopback, ask for a token, and call no other host."""
    from unittest.mock import patch

    own = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    with (
        patch.dict(os.environ, own),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # That process asks cloud metadata services where it runs, even with usage reports off,
        # and Ray has no option to leave it out.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


@contextmanager
def connected(address: str, memory: int) -> Iterator[None]:
    """A program's own connection is used as it is."""
    if importlib.util.find_spec("ray") is None:
        raise InputError(
            "--ray needs the extra `ray`: in a clone of pycontext, run pip install '.[ray]'"
        )
    if address.startswith("ray://") or not address:
        raise InputError(
            "--ray takes a node's host:port, auto or local: run it on a node of the cluster"
        )
    with ExitStack() as stack:
        options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
        if address == "local":
            # What the object store spills is text from the log.
            folder = tempfile.TemporaryDirectory(prefix="pycontext-", ignore_cleanup_errors=True)
            options |= {"_temp_dir": stack.enter_context(folder), **WITHOUT_ACCELERATORS}
            options["object_store_memory"] = max(memory // 4, LEAST_STORE_BYTES)
            stack.enter_context(kept_private())
        import ray

        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            try:
                ray.init(address, **options)
            except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                raise InputError(f"cannot reach Ray at {address}: {error}") from error
        yield

"""Two Ray nodes on loopback, and a way to kill a worker that is busy with a shard."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from pycontext.engine.ray.cluster import WITHOUT_ACCELERATORS, kept_private


@contextmanager
def two_nodes():
    """Gives the cluster's address and its nodes."""
    with kept_private():
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            options = {"num_cpus": 1, "object_store_memory": 1 << 30, **WITHOUT_ACCELERATORS}
            nodes = [cluster.add_node(**options) for _ in range(2)]
            yield cluster.address, nodes
        finally:
            cluster.shutdown()


def _busy_worker(node):
    raylet = node.all_processes["raylet"][0].process.pid
    with suppress(OSError):
        for children in Path(f"/proc/{raylet}/task").glob("*/children"):
            for child in children.read_text().split():
                if Path(f"/proc/{child}/cmdline").read_bytes().startswith(b"ray::_work"):
                    return int(child)
    return None


def with_a_worker_killed(node, run):
    """What `run` returns. It fails if no worker of the node was caught at work."""
    with ThreadPoolExecutor(1) as thread:

        def kill():
            while not is_done:
                if worker := _busy_worker(node):
                    os.kill(worker, signal.SIGKILL)
                    return True
                time.sleep(0.002)
            return False

        is_done = False
        killing = thread.submit(kill)
        try:
            result = run()
        finally:
            is_done = True
    assert killing.result()
    return result

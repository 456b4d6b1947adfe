"""Runs a command as a user would, and measures its memory."""

import json
import subprocess
import sys

# A child starts with its parent's peak memory, so a small process stands in between.
LAUNCHER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(code)
"""


def run_pycontext(*arguments, may_refuse=False, **options):
    """Its JSON result, and its peak memory in bytes. None if it may, and did, ask for more."""
    command = [sys.executable, "-m", "pycontext", *map(str, arguments), "--json"]
    done = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, *command],
        capture_output=True,
        check=False,
        **options,
    )
    peak = int(done.stderr.split()[-1]) * (1 if sys.platform == "darwin" else 1024)
    if may_refuse and done.returncode == 2 and b"raise --memory" in done.stderr:
        return None, peak
    done.check_returncode()
    return json.loads(done.stdout), peak


def warm(path):
    """Brings a file or a folder into the page cache, so that no contender pays for the disk."""
    buffer = bytearray(1 << 20)
    for one in path.rglob("*.json*") if path.is_dir() else [path]:
        with one.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass

"""Time and memory of a command."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil


def measure(*arguments: str) -> tuple[float, float, str]:
    """Runs `python ARGUMENTS`. Gives seconds, peak GB without mapped files (Linux only), and standard output."""
    began, peak = time.monotonic(), 0
    with psutil.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_info()
                peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.01)
        output = process.stdout.read()
    if process.returncode:
        raise SystemExit(f"{' '.join(arguments)} failed")
    return time.monotonic() - began, peak / 1e9, output

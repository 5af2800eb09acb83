"""Running a command under a cap on memory and time."""

import os
import resource

from .process import askance


def refusal(*arguments, memory_mb=1000, cpu_s=20):
    """The message of a command that must end with status 2 within the caps."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (memory_mb << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_s,) * 2)

    # Each thread of a numeric library would reserve memory of its own.
    done = askance(*arguments, preexec_fn=cap, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr[-2000:]
    return done.stderr

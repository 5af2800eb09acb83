import contextlib
import os

NOBODY = 65534


@contextlib.contextmanager
def read_only(folder):
    """Root may write anything, so it steps down meanwhile."""
    for path in folder.iterdir():
        path.chmod(0o444)
    folder.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)

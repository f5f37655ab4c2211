"""The command line as a process of its own: `offby`, or `python -m offby`."""

import gc
import os
import sys

from offby.cli import main


def run() -> None:
    # No command multiplies matrices, and idle BLAS threads would spin on the reader's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    bytes(2**24)  # once glibc has freed so large a block, it reuses the memory of smaller ones
    code = main()
    gc.freeze()  # spares the exit a last search through them
    sys.exit(code)


if __name__ == "__main__":
    run()

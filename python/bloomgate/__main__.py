"""The `bloomgate` command."""

import os
import signal
import sys

from . import _native


def main() -> int:
    # The command handles Ctrl-C itself; Python's handler would add a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # As a Rust program does: a file that took the number of a closed stream would be written to in its place.
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:
            os.open(os.devnull, os.O_RDWR)
    return _native.main(sys.argv)


if __name__ == "__main__":
    sys.exit(main())

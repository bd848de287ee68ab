"""The `croton` command, which is also `python -m croton`."""

import signal
import sys

from croton import _core


def _main() -> int:
    # Python would act on Ctrl-C only once the command had finished, and it ignores a closed pipe.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _core.run_command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(_main())

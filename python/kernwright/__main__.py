"""`python -m kernwright`, and the wheel's `kernwright` script, become the program itself."""

import os
import signal
import sys

from kernwright._program import KernwrightError, program


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on
    try:
        os.execv(program(), ["kernwright", *sys.argv[1:]])
    except (KernwrightError, OSError) as error:
        print(f"kernwright: error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()

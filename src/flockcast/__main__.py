"""Run the command line as `python -m flockcast`."""

import sys

from flockcast.cli import main

if __name__ == "__main__":
    sys.exit(main())

"""``python -m gpuspectral``."""

import sys

from gpuspectral.cli import main

if __name__ == "__main__":
    sys.exit(main())

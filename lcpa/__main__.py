"""`python -m lcpa` is the `lcpa` command."""

import sys

from lcpa.front.cli import main

if __name__ == "__main__":
    sys.exit(main())

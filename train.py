"""The same as `capnet train`."""

import sys

from capnet.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))

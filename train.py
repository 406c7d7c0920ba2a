"""The same as `capnet train`."""

import sys

from capnet.cli import run

if __name__ == "__main__":
    run(["train", *sys.argv[1:]])

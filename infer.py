"""The same as `capnet caption`."""

import sys

from capnet.cli import run

if __name__ == "__main__":
    run(["caption", *sys.argv[1:]])

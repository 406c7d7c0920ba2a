"""Every speed ratio in docs/performance.md, from one run on this machine.

A figure that has a target is printed with it, and with `met` or `MISSED`.

python -m benchmarks FLICKR8K [--newfc CHECKOUT] [--smolvlm] [--plot FILE] [--only PART ...]
python -m benchmarks --only gpu [--device D]
"""

from __future__ import annotations

import logging
import sys
from argparse import ArgumentParser
from pathlib import Path

import capnet
from benchmarks import gpu, head, photos, processes, smolvlm
from benchmarks.timing import hardware
from capnet.runtime.devices import pick_device

_PARTS = ("photos", "large", "download", "start", "busy", "head", "scaling")


def main() -> None:
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="Flickr8k's top folder")
    parser.add_argument("--newfc", type=Path, help="a checkout of ImageCaptioning.pytorch")
    parser.add_argument("--smolvlm", action="store_true", help="download and time SmolVLM-256M")
    parser.add_argument("--plot", type=Path, help="draw CIDEr against photos a second here")
    parser.add_argument("--only", nargs="+", choices=[*_PARTS, "gpu"], default=_PARTS)
    parser.add_argument("--device", help="the one that `--only gpu` checks; by default the best")
    arguments = parser.parse_args()
    if "gpu" in arguments.only:
        if len(arguments.only) > 1:
            parser.error("--only gpu runs by itself")
        try:
            device = pick_device(arguments.device)
        except capnet.CapnetError as error:
            parser.error(str(error))
        sys.exit(0 if gpu.check(device) else 1)
    if arguments.data is None or arguments.device:
        parser.error("give Flickr8k's folder; or use --only gpu, which alone takes --device")
    logging.getLogger("capnet").setLevel(logging.ERROR)
    dataset = capnet.load_dataset(arguments.data)
    print(hardware(), flush=True)
    if "photos" in arguments.only:
        photos.speeds(dataset, arguments.plot)
    if arguments.smolvlm:
        smolvlm.compare(dataset)
    if "large" in arguments.only:
        photos.large(dataset)
    if "download" in arguments.only:
        processes.first_download(dataset)
    if "start" in arguments.only:
        processes.cold_start(dataset)
    if "busy" in arguments.only:
        processes.busy(dataset)
    if "head" in arguments.only:
        head.against_newfc(dataset, arguments.newfc)
    if "scaling" in arguments.only:
        processes.scaling(dataset)
        head.scaling(dataset)


if __name__ == "__main__":
    main()

"""TensorBoard's curves, and its sheet of dev photos with their captions."""

import textwrap
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from capnet.datasets import Example
from capnet.errors import PhotoError
from capnet.photos.load import load_photo

_COLUMNS, _ROWS, _SIDE = 4, 2, 224


class Board:
    def __init__(self, folder: Path, dev: Sequence[Example], first_epoch: int, config: str) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder), purge_step=first_epoch)
        self._writer.add_text("config", textwrap.indent(config, "    "), first_epoch)
        # Apart, because resuming drops whatever has a step from `first_epoch` on.
        self._steps = SummaryWriter(str(folder / "steps"))
        self._photos = {}
        for i in range(len(dev))[:: max(1, len(dev) // (_COLUMNS * _ROWS))][: _COLUMNS * _ROWS]:
            with suppress(PhotoError):  # moved since it was encoded
                photo = load_photo(dev[i].photo, _SIDE)
                self._photos[i] = np.array(ImageOps.fit(photo, (_SIDE, _SIDE)))

    def add(self, epoch: int, figures: Mapping[str, float], captions: Sequence[str]) -> None:
        for name, value in figures.items():
            self._writer.add_scalar(name, value, epoch)
        self._writer.add_image("dev/samples", self._sheet(captions), epoch, dataformats="HWC")
        self._writer.flush()

    def add_steps(self, stage: str, losses: Mapping[int, float]) -> None:
        for step, loss in losses.items():
            self._steps.add_scalar(f"loss_by_step/{stage}", loss, step)
        self._steps.flush()

    def close(self) -> None:
        self._steps.close()
        self._writer.close()

    def _sheet(self, captions: Sequence[str]) -> NDArray[np.uint8]:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure = Figure(figsize=(2.6 * _COLUMNS, 3.4 * _ROWS), dpi=90)
        figure.subplots_adjust(0.01, 0.11, 0.99, 0.99, 0.05, 0.3)
        for place, (i, photo) in enumerate(self._photos.items(), 1):
            axes = figure.add_subplot(_ROWS, _COLUMNS, place)
            axes.imshow(photo)
            axes.set_axis_off()
            text = textwrap.fill(captions[i], 32, max_lines=4)
            axes.text(0, _SIDE + 6, text, va="top", fontsize=9, parse_math=False)
        canvas = FigureCanvasAgg(figure)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # other scripts
            canvas.draw()
        return np.array(canvas.buffer_rgba())[:, :, :3]

"""The README's picture: public-domain photos beside the shipped model's captions.

python -m tools.samples

The photos come with scikit-image. Two are NASA's and SpaceX's; the others are CC0, by Lav
Varshney, Stefan van der Walt and Rachel Michetti.
"""

import textwrap
from pathlib import Path

from matplotlib.figure import Figure
from PIL import ImageOps

import capnet

_PHOTOS = "astronaut.png", "camera.png", "chelsea.png", "coffee.png", "rocket.jpg"
_PICTURE = Path(__file__).parents[1] / "docs" / "samples.jpg"


def main() -> None:
    photos = [capnet.sample_photos()[0].with_name(name) for name in _PHOTOS]
    captions = capnet.Captioner.load().caption(photos)
    figure = Figure(figsize=(12, 3.2))
    figure.subplots_adjust(0.01, 0.24, 0.99, 0.98, 0.05)
    for axes, photo, caption in zip(figure.subplots(1, len(photos)), photos, captions, strict=True):
        axes.imshow(ImageOps.fit(capnet.load_photo(photo), (300, 300)))
        axes.set_axis_off()
        axes.text(0, 312, textwrap.fill(caption.text, 26), va="top", fontsize=12)
    figure.savefig(_PICTURE, dpi=110)


if __name__ == "__main__":
    main()

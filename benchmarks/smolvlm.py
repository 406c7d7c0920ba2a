"""The shipped model at `fast` against SmolVLM-256M at its fastest, on the same test photos.

python -m benchmarks.smolvlm LABELS PHOTOS    on one photo of each kind of `benchmarks.naming`
"""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from pathlib import Path

import torch

import capnet
from benchmarks.naming import holds_a_name, read_rows
from benchmarks.photos import ready, uncached
from benchmarks.timing import report
from capnet.datasets import Dataset
from capnet.metrics import score_captions
from capnet.runtime.devices import pick_device

_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_PROMPT = "Describe this photo in one short sentence."
_PHOTOS, _BATCH, _MOST_TOKENS = 100, 10, 24


def compare(dataset: Dataset) -> None:
    examples = dataset.test[:_PHOTOS]
    references = [example.captions for example in examples]
    captions = _side_by_side([example.photo for example in examples])
    ours, theirs = (score_captions(texts, references).cider or 0 for texts in captions)
    report(f"CIDEr on {len(examples)} test photos, fast", ours, f"SmolVLM's is {theirs:.1f}")


def compare_naming(labels: Path, folder: Path) -> None:
    names = {row["label"]: row["exact"] for row in read_rows(labels / "names.tsv")}
    rows = read_rows(labels / "photos.tsv")
    photos = {row["label"]: folder / row["path"] for row in rows if row["split"] == "test"}
    ours, theirs = (
        sum(holds_a_name(t.lower(), names[label]) for t, label in zip(texts, photos, strict=True))
        for texts in _side_by_side(list(photos.values()))
    )
    report(f"Of {len(photos)} things, named exactly at fast", ours, f"SmolVLM names {theirs}")


def _side_by_side(photos: Sequence[Path]) -> tuple[list[str], list[str]]:
    """Report the ratio of their speeds, and give capnet's captions and SmolVLM's."""
    from transformers import AutoModelForImageTextToText, AutoProcessor

    device = pick_device()
    dtype = torch.float16 if device.type == "cuda" else torch.float32
    model = AutoModelForImageTextToText.from_pretrained(_MODEL, dtype=dtype).to(device)
    processor = AutoProcessor.from_pretrained(
        _MODEL, do_image_splitting=False, size={"longest_edge": 512}
    )
    question = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": _PROMPT}]}]
    prompt = processor.apply_chat_template(question, add_generation_prompt=True)
    full_stop = processor.tokenizer.convert_tokens_to_ids(".")
    captioner = ready(photos[0], "fast")

    texts: list[str] = []
    theirs, ours = 0.0, []
    for start in range(0, len(photos), _BATCH):
        began = time.perf_counter()
        images = [[capnet.load_photo(photo)] for photo in photos[start : start + _BATCH]]
        inputs = processor(text=[prompt] * len(images), images=images, return_tensors="pt")
        ids = model.generate(
            **inputs.to(device, dtype),
            max_new_tokens=_MOST_TOKENS,
            do_sample=False,
            eos_token_id=[full_stop, processor.tokenizer.eos_token_id],
        )
        texts += processor.batch_decode(ids[:, inputs["input_ids"].shape[1] :], True)
        theirs += time.perf_counter() - began
        if start % (4 * _BATCH) == 0:
            began = time.perf_counter()
            captions = uncached(captioner, photos)
            ours.append(time.perf_counter() - began)

    label = "Photos to captions, fast / SmolVLM-256M"
    report(label, theirs * len(ours) / sum(ours), f"SmolVLM {len(photos) / theirs:.2f} photos/s")
    return [caption.text for caption in captions], texts


if __name__ == "__main__":
    compare_naming(*map(Path, sys.argv[1:]))

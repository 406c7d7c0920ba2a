"""Decoding and training from cached features, against ImageCaptioning.pytorch's `newfc`.

Both get the same features, vocabulary, batches and widths (256), on the same device.
"""

from __future__ import annotations

import importlib
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.nn.utils.rnn import pad_sequence

from benchmarks.plain_search import plain_search
from benchmarks.timing import report, side_by_side
from capnet.datasets import Dataset, Example
from capnet.decoding import DecodingOptions, search
from capnet.encoders import Encoder, describe
from capnet.features.photos import Extractor
from capnet.model import CaptionModel, ModelConfig, build_model
from capnet.runtime.devices import pick_device
from capnet.runtime.processes import ProcessGroup, Shard
from capnet.text.tokens import tokenize
from capnet.text.vocabulary import Vocabulary
from capnet.training.config import TextConfig, TrainingConfig
from capnet.training.objectives import Likelihood
from capnet.training.splits import Split
from capnet.training.stages import Stage, StageKind
from capnet.training.start import standardise_on
from capnet.training.trainer import Trainer
from capnet.training.words import grow_vocabulary

_SIZES, _TEXT, _TRAINING = ModelConfig(), TextConfig(), TrainingConfig()
_DECODED, _DECODING_BATCH = 512, 64


class _Bench:
    """What both models share."""

    def __init__(self, dataset: Dataset, checkout: Path | None) -> None:
        self.device = pick_device()
        self._extractor = Extractor(Encoder(describe("siglip"), self.device))
        captions = (caption for example in dataset.train for caption in example.captions)
        self.vocabulary = grow_vocabulary(Vocabulary([]), captions, _TEXT)
        self.peer = self._newfc(checkout) if checkout else None

    def split(self, examples: Sequence[Example]) -> Split:
        photos = [(e, photo.digest) for e, photo in self._extractor.readable(examples, "encoding")]
        split = Split(photos, self._extractor.cache, self.vocabulary, _TEXT)
        split.move_to(self.device)
        return split

    def ours(self, split: Split) -> tuple[CaptionModel, Callable[[], object]]:
        network = build_model(_SIZES, len(self.vocabulary), self._extractor.encoder.shape[-1])
        standardise_on(network, [split])
        parts = [(Likelihood(split, _TRAINING.label_smoothing), 1.0)]
        stage = Stage(StageKind.CAPTIONS, 1, _TRAINING.learning_rate, parts)
        trainer = Trainer(network, stage, _TRAINING, ProcessGroup(self.device, Shard()))
        return network, partial(trainer.run_epoch, 1, 0)

    def theirs(self, split: Split) -> Callable[[], None]:
        """The steps of its `tools/train.py`, on batches that are made before the clock starts."""
        peer: Any = self.peer
        criterion = importlib.import_module("captioning.modules.losses").LanguageModelCriterion()
        optimiser = torch.optim.Adam(peer.parameters(), 2e-3)
        batches = []
        for photos in split.groups(_TRAINING.batch_size):
            captions = [caption for photo in photos for caption in split.examples[photo].captions]
            # Its one marker is 0, and its configs cut captions at 16 words.
            ids = [[0, *self.vocabulary.encode(tokenize(c))[:16], 0] for c in captions]
            labels = pad_sequence([torch.tensor(each) for each in ids], batch_first=True)
            masks = pad_sequence([torch.ones(len(each)) for each in ids], batch_first=True)
            batches.append((split.features(photos), labels.to(self.device), masks.to(self.device)))

        def epoch() -> None:
            peer.train()
            for features, labels, masks in batches:
                optimiser.zero_grad()
                logprobs = peer(features, None, labels[:, :-1], None)
                criterion(logprobs, labels[:, 1:], masks[:, 1:]).backward()
                torch.nn.utils.clip_grad_value_(peer.parameters(), 0.1)
                optimiser.step()

        return epoch

    def _newfc(self, checkout: Path) -> Any:
        sys.path.insert(0, str(checkout))
        # `newfc` uses none of these, and they need packages of their own.
        unused = ("models.BertCapModel", "models.M2Transformer", "utils.rewards")
        sys.modules.update({f"captioning.{name}": mock.Mock() for name in unused})
        options = Namespace(
            caption_model="newfc",
            vocab_size=len(self.vocabulary) - 1,
            vocab={str(i): word for i, word in enumerate(self.vocabulary.tokens) if i},
            input_encoding_size=_SIZES.embedding,
            rnn_size=_SIZES.hidden,
            num_layers=1,
            drop_prob_lm=_SIZES.dropout,
            fc_feat_size=self._extractor.encoder.shape[-1],
            att_feat_size=1,
            att_hid_size=1,
        )
        return importlib.import_module("captioning.models").setup(options).to(self.device)


def against_newfc(dataset: Dataset, checkout: Path | None) -> None:
    bench = _Bench(dataset, checkout)
    train = bench.split(dataset.train)
    network, epoch = bench.ours(train)
    seconds = side_by_side(
        {"ours": epoch} | ({"newfc": bench.theirs(train)} if checkout else {}), 1
    )
    if checkout:
        detail = f"{seconds['ours']:.0f} s against {seconds['newfc']:.0f} s"
        report("Training epoch, capnet / newfc", seconds["newfc"] / seconds["ours"], detail)
    else:
        print(f"Training epoch: {seconds['ours']:.0f} s. Add --newfc for the ratios")

    features = bench.split(dataset.dev[:_DECODED]).features(range(_DECODED))
    options, batches = DecodingOptions(beam=3), features.split(_DECODING_BATCH)

    def ours() -> list[tuple[int, ...]]:
        return [best[0].words for each in batches for best in search(network, each, options)]

    network.eval()
    captions = ours()
    same = sum(
        plain_search(network, f, options) == c for f, c in zip(features, captions, strict=True)
    )
    print(f"Beam 3 gives the plain search's caption for {same} of {len(captions)} photos")
    if peer := bench.peer:

        @torch.inference_mode()
        def theirs(steps: int) -> None:
            peer.eval().seq_length = steps
            for each in batches:
                peer(each, None, None, opt={"beam_size": 3, "sample_n": 1}, mode="sample")

        # It takes every step up to its limit, so it is also given no more than our mean caption.
        limits = options.max_length, round(sum(map(len, captions)) / len(captions)) + 1
        jobs = {str(steps): partial(theirs, steps) for steps in limits}
        seconds = side_by_side({"ours": ours, **jobs}, rounds=3)
        for steps in jobs:
            label = f"Beam 3 from features, capnet / newfc held to {steps} steps"
            detail = f"{len(features) / seconds['ours']:.0f} photos/s"
            report(label, seconds[steps] / seconds["ours"], detail)


def scaling(dataset: Dataset) -> None:
    bench = _Bench(dataset, None)
    parts = {"tenth": dataset.train[::10], "all": dataset.train}
    seconds = side_by_side({k: bench.ours(bench.split(v))[1] for k, v in parts.items()}, rounds=1)
    detail = f"{seconds['all']:.0f} s"
    report("Time of an epoch, all captions / a tenth", seconds["all"] / seconds["tenth"], detail)

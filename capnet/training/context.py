"""What every stage of a run works from, opened and checked before any photo is encoded."""

import os
from dataclasses import replace
from pathlib import Path

from capnet.encoders import Encoder, at_speed, describe, undistilled
from capnet.errors import CapnetError
from capnet.features.photos import Extractor
from capnet.model.folder import TrainedModel, load_model
from capnet.runtime.processes import ProcessGroup
from capnet.storage.encoder_spec import EncoderSpec
from capnet.storage.files import content_hash, user_path
from capnet.storage.writing import check_writable
from capnet.text.vocabulary import Vocabulary
from capnet.training.checkpoint import CHECKPOINT_FILE, Checkpoint
from capnet.training.config import Config
from capnet.training.data import Sources
from capnet.training.splits import MixedSpeeds


class Run:
    def __init__(
        self,
        settings: Config,
        sources: Sources,
        checkpoint: Checkpoint,
        folder: Path,
        processes: ProcessGroup,
        no_cache: bool,
    ) -> None:
        self.settings = settings
        self.sources = sources
        self.checkpoint = checkpoint
        self.folder = folder
        self.processes = processes
        self.base = self._base_model()
        self.spec = self._encoder_spec()  # as the model stores it, whatever the device
        self.encoder = self._encoder_at(settings.encoder.speed, no_cache)
        self._check_inputs()
        shares = settings.training.other_speeds.items()
        others = [(self._encoder_at(speed, no_cache), share) for speed, share in shares]
        self.speeds = MixedSpeeds(Extractor(self.encoder), others)
        check_writable(folder / CHECKPOINT_FILE, overwrite=True)

    def _base_model(self) -> TrainedModel | None:
        """The model in `init`. A run from an earlier shipped model goes on from its own."""
        if self.checkpoint.own_base:
            own = load_model(self.folder)
            return replace(own, encoder=own.encoder.model_copy(update={"tuned": None}), tuned={})
        return load_model(self.settings.init) if self.settings.init else None

    def _encoder_spec(self) -> EncoderSpec:
        wanted = self.settings.encoder
        if self.base:
            spec = at_speed(self.base.encoder, wanted.speed)
        else:
            spec = describe(wanted.name, wanted.weights, wanted.speed)
            if self.settings.model.attention_heads:
                spec = spec.model_copy(update={"output": "patches"})
        # Tuned blocks serve every speed, so the blocks before them must be the same at each.
        if self.settings.training.encoder_blocks or not self.checkpoint.distils:
            return undistilled(spec)
        return spec

    def _encoder_at(self, speed: str | None, no_cache: bool) -> Encoder:
        tuned = self.base.tuned if self.base else None
        return Encoder(self.spec, self.processes.device, speed, tuned, no_cache=no_cache)

    def _check_inputs(self) -> None:
        """A missing text tower or file of word vectors is refused before the slow encoding."""
        settings = self.settings
        if settings.model.word_hints or any(dataset.stand_ins for dataset in settings.datasets):
            self.encoder.text()
        vectors = settings.text.word_vectors
        if vectors and not os.path.isfile(user_path(vectors)):
            raise CapnetError(f"{vectors}: no such file (text.word_vectors)")

    def tie_checkpoint_to_data(self, vocabulary: Vocabulary) -> None:
        """A resumed run must have the data that it began with, and every process the same."""
        splits = [split for source in self.sources.photos for split in (source.train, source.dev)]
        photos = [[(digest, example.captions) for example, digest in split] for split in splits]
        texts = [source.groups for source in self.sources.texts]
        data = content_hash([self.spec.identity(), vocabulary.tokens, photos, texts])
        if self.checkpoint.history and self.checkpoint.data != data:
            raise CapnetError(
                f"{self.folder}: the photos, captions or encoder differ from those that this run "
                "began with"
            )
        if not self.processes.all_equal(int(data[:12], 16) + len(self.checkpoint.history)):
            raise CapnetError(
                f"{self.folder}: the processes do not all see the same photos, captions and "
                "checkpoint. Every machine needs the same `data`, and to resume the same `out`"
            )
        self.checkpoint.data = data

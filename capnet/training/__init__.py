"""Training a captioner from cached image features."""

from capnet.training.run import TrainingResult, train

__all__ = ["TrainingResult", "train"]

"""Fits the classifier of kinds of picture that ships with capnet. See docs/open-vocabulary.md."""

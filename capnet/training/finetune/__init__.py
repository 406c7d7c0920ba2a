"""Going on from a trained model: what it takes from the new photos, and what it keeps."""

"""Going on from a trained model: what it takes from the new photos, what it keeps, and a report."""

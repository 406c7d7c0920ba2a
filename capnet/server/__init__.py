"""`capnet serve`: the HTTP APIs and the review page. These modules need the `serve` extra."""

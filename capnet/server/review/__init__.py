"""The review page's side of the server. The page itself is in `capnet/assets/review`."""

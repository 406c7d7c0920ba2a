"""Distils the cheap towers of `--speed fast` and `balanced`. See docs/performance.md."""

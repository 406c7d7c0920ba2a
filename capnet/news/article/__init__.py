"""The `article` method: propose captions from the story's own words, and rank them by the photo.

reading ─ matching ─ salience ─ candidates ─ ranking

If the people in the photo are given: pictured ─ portraits, in place of candidates.
"""

from capnet.errors import optional

optional("scipy", "news")  # every job on news imports this package first, and SciPy soon after

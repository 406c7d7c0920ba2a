"""Feng and Lapata's captioners for a photo and its story (ACL 2010).

Equation numbers in this package are the paper's.
"""

from capnet.errors import optional

optional("scipy", "news")  # the modules here import it directly, so say first how to get it

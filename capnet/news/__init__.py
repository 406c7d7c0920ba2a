"""Feng and Lapata's captioners for a photo and its story (ACL 2010).

Equation numbers in this package are the paper's.
"""

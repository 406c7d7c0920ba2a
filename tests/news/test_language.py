import textwrap

import pytest

from capnet.news.language import analyse

pytestmark = pytest.mark.usefixtures("english")

TEXT = "Thousands of fans watched the well-known match at the stadium. NATO’s chief was in McAllen."


def test_phrases_are_heads_with_their_dependents_and_verbs_stand_alone():
    first, _ = analyse(TEXT)
    phrases = {" ".join(first.forms[start:end]) for start, end in first.phrases}
    assert phrases >= {"thousands of fans", "watched", "the well-known match", "at the stadium"}
    assert [phrase for phrase in phrases if "watched" in phrase] == ["watched"]
    assert first.content == ("thousands", "fans", "watched", "well-known", "match", "stadium")


def test_names_keep_their_capitals():
    assert analyse(TEXT)[1].forms == ("NATO", "'s", "chief", "was", "in", "McAllen")


def test_hard_wrapping_changes_nothing():
    assert analyse(textwrap.fill(TEXT, 37).replace("\n", " \r\n")) == analyse(TEXT)

"""The reader of lists of names, and the grammar of a taught name."""

import unicodedata

import pytest

from capnet import CapnetError
from capnet.text import name_files
from capnet.text.name_files import read_name_list
from capnet.text.name_grammar import TaughtName
from capnet.text.names import shipped_names

NAMES = shipped_names()[0]
LIST = 'Mésange bleue\ta blue tit\n12" pizza\nBlue Harbour mug\n'
RIGHT = [("Mésange bleue", "a blue tit"), ('12" pizza', ""), ("Blue Harbour mug", "")]


@pytest.mark.parametrize(
    "content",
    [
        LIST.encode(),
        LIST.replace("\n", "\r\n").encode("utf-8-sig"),
        LIST.encode("utf-16"),
        ("Our birds\nname\tdescription\n# From the guide\n" + LIST).encode(),
        unicodedata.normalize("NFD", LIST).encode(),
        ("Name\tDescription\n\n\t\n" + LIST.replace("\n", " \t\n").replace("e H", "e  H")).encode(),
        LIST.replace('12" pizza', '"12"" pizza"').rstrip().encode(),
    ],
)
def test_a_list_as_people_save_it_reads_the_same(content, tmp_path):
    (tmp_path / "names.txt").write_bytes(content)
    assert read_name_list(tmp_path / "names.txt") == RIGHT


def test_a_csv_file_has_commas_in_the_place_of_tabs(tmp_path):
    (tmp_path / "names.csv").write_text('name,description\n"Mug, large",a big blue cup\n')
    assert read_name_list(tmp_path / "names.csv") == [("Mug, large", "a big blue cup")]
    (tmp_path / "names.csv").write_text("name;description\nMug, large;a big blue cup\n")
    assert read_name_list(tmp_path / "names.csv") == [("Mug, large", "a big blue cup")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n \n", r"names.txt: the file has no names"),
        ("Rex\n\ta beagle\n", r"names.txt, line 2: the name has no letter or digit"),
        ("Rex\n" + "long " * 30, r"line 2: the name is over the limit of 100 characters"),
        ("Rex\t" + "x" * 3000, r"line 1: the line is over the limit of 2,000 characters"),
        ("a1\nb2\nc3\nd4\n", r"line 4: the limit is 3 names"),
    ],
)
def test_a_bad_list_is_refused_with_its_line(text, message, tmp_path, monkeypatch):
    monkeypatch.setattr(name_files, "MOST_NAMES", 3)
    (tmp_path / "names.txt").write_text(text)
    with pytest.raises(CapnetError, match=message):
        read_name_list(tmp_path / "names.txt")


@pytest.mark.parametrize(
    ("spelling", "is_proper", "general", "right"),
    [
        ("Rex", True, "a brown dog", "Rex"),
        ("Rex", True, "a close up of the dog", "a close up of Rex"),
        ("Rex", True, "two brown dogs", "Rex and another dog"),
        ("Rex", True, "a group of dogs", "Rex and other dogs"),
        ("Rex", True, "a man walks a black and white dog", "a man walks Rex"),
        ("Rex", True, "a man and big dog", "a man and Rex"),
        ("Rex", True, "a man with a large pack of dogs", "a man with Rex and other dogs"),
        ("Sofa", False, "a cat on an old couch", "a cat on an old Sofa"),
        ("the Old One", False, "a tall tree", "the Old One"),
        ("an Acme X2", True, "a wheelchair", "an Acme X2"),
        ("Blue Harbour mug", False, "a blue cup", "a Blue Harbour mug"),
        ("Blue Harbour mug", False, "his cup", "his Blue Harbour mug"),
        ("Élan Knife", False, "a knife", "an Élan Knife"),
        ("Élan Knife", False, "three knives", "three Élan Knives"),
        ("European finch", False, "a bird", "a European finch"),
        ("zorblatch", False, "a flock of birds", "a flock of zorblatches"),
        ("X100 camera", False, "a camera", "an X100 camera"),
        ("Harbour coffee", False, "a drink", "Harbour coffee"),
        ("Zeiss binoculars", False, "a telescope", "Zeiss binoculars"),
        ("Zeiss binoculars", False, "a pair of binoculars", "a pair of Zeiss binoculars"),
    ],
)
def test_a_name_takes_the_right_article_and_number(spelling, is_proper, general, right):
    words = general.split()
    name = TaughtName.of(spelling, NAMES.number(words[-1]), NAMES, is_proper)
    assert " ".join(name.in_place_of(words, len(words) - 1, NAMES)) == right


@pytest.mark.parametrize(
    ("table", "names"),
    [
        ("id,name\n1,rat terrier\n2,bench\n", [("rat terrier", ""), ("bench", "")]),
        (
            "name,description,notes\nBlue tit,a small bird,seen in May\n",
            [("Blue tit", "a small bird")],
        ),
        (
            'Birds\nDescription;Common Name\n"small,\nblue";Blue tit\n',
            [("Blue tit", "small, blue")],
        ),
    ],
)
def test_a_table_is_read_by_its_header(tmp_path, table, names):
    (tmp_path / "names.csv").write_text(table)
    assert read_name_list(tmp_path / "names.csv") == names


@pytest.mark.parametrize("table", ["nr,Vogel\n1,Blaumeise\n2,Amsel\n", "Rex,a dog,brown\n"])
def test_a_table_whose_names_could_be_anywhere_is_refused(tmp_path, table):
    (tmp_path / "names.csv").write_text(table)
    with pytest.raises(CapnetError, match="line 1: it is not clear which column"):
        read_name_list(tmp_path / "names.csv")

from benchmarks.faults import faults
from capnet.metrics import segments_of


def test_invented_objects_gender_and_endings_are_counted():
    captions = ["a man with two cats on a sofa", "a dog with a"]
    references = [["A woman on a couch", "her kitten"], ["some buses", "a street with trees"]]
    found = faults(segments_of(captions, references), [0.9, 0.1])
    assert (found["objects_invented"], found["captions_with_an_invented_object"]) == (1 / 4, 1 / 2)
    assert found["caption_gender_by_reference_gender"]["female"]["male"] == 1
    assert found["dangling"] == 1 / 2

from spanjudge.model.batches import batches_by_size


def test_a_batch_stays_within_its_size_and_an_item_that_is_too_large_goes_alone():
    words = ["enormous", "ab", "cd", "e", "enormous", "f"]
    assert list(batches_by_size(words, len, 4)) == [["enormous"], ["ab", "cd"], ["e"], ["enormous"], ["f"]]
    assert not list(batches_by_size([], len, 4))

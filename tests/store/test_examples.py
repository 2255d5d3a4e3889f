from coloc_dist import Run
from coloc_dist.store.examples import Example, add_examples, read_examples


def test_a_new_example_wins_when_one_file_was_moved_over_another(tmp_path):
    run, box = Run.create(tmp_path, {}), [[0.0, 0.0, 0.5, 0.5]]
    old = [Example("a.png", "first", None, box), Example("b.png", "second", None, box)]
    add_examples(run, "cat", old, forget=False)
    new = Example("b.png", "first", None, [[0.5, 0.5, 1.0, 1.0]])
    add_examples(run, "cat", [new], forget=False)
    assert read_examples(run, "cat") == [new]

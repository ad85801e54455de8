import errno

import pytest

import flockcast as fc
from flockcast.runtime.atomic import replacing


@pytest.fixture
def target(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("old")
    return path


def test_the_old_file_stands_until_the_new_one_is_whole(target):
    with replacing(target) as draft:
        draft.write_text("new")
        assert target.read_text() == "old"
        assert draft.suffix == ".csv"
    assert target.read_text() == "new"
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (RuntimeError(), RuntimeError),
        (OSError(errno.ENOSPC, "No space left on device"), fc.InputError),
    ],
)
def test_a_failure_leaves_the_old_file_and_no_draft(target, failure, raised):
    with pytest.raises(raised), replacing(target) as draft:
        draft.write_text("half")
        raise failure
    assert target.read_text() == "old"
    assert list(target.parent.iterdir()) == [target]


def test_two_writers_never_mix(target):
    with replacing(target) as first, replacing(target) as second:
        first.write_text("first")
        second.write_text("second")
    assert target.read_text() == "first"


def test_missing_folders_are_made(tmp_path):
    with replacing(tmp_path / "a" / "b" / "page.html") as draft:
        draft.write_text("new")
    assert (tmp_path / "a" / "b" / "page.html").read_text() == "new"


def test_a_path_that_cannot_be_written_is_named(target):
    (target.parent / "folder").mkdir()
    for path in (target / "under_a_file.csv", target.parent / "folder"):
        with pytest.raises(fc.InputError, match=path.name), replacing(path) as draft:
            draft.write_text("new")
    assert sorted(path.name for path in target.parent.iterdir()) == ["folder", "scores.csv"]

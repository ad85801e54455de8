import numpy as np
import pytest

import flockcast as fc
from flockcast.runtime.blocks import row_blocks
from flockcast.runtime.checks import is_number, listed, one_of
from flockcast.runtime.wording import at_most


@pytest.mark.parametrize(
    ("option", "items"),
    [
        (None, ()),
        ("store", ("store",)),
        (80, (80,)),
        (iter("aba"), ("a", "b")),
        ([["a", "b"], "a", ["a", "b"]], (["a", "b"], "a")),
    ],
)
def test_an_option_is_listed_without_repeats(option, items):
    assert listed(option) == items


def test_a_switch_is_no_number():
    assert [is_number(value) for value in (1, np.float32(1), True, "1")] == [1, 1, 0, 0]


@pytest.mark.parametrize("value", ["d", ["a"], np.array(["a", "b"])])
def test_a_bad_choice_lists_the_others(value):
    with pytest.raises(fc.InputError, match="kind must be 'a', 'b' or 'c', not"):
        one_of("kind", value, (None, "a", "b", "c"))


def test_a_bound_is_never_rounded_down():
    assert [at_most(gap) for gap in (4e-5, 0.01231, np.inf)] == ["0.01%", "1.24%", "inf%"]


def test_row_blocks_hold_whole_rows():
    assert row_blocks((5, 4), 9) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert row_blocks((2, 100), 9) == [slice(0, 1), slice(1, 2)]

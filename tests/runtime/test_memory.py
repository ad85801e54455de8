import pytest

import flockcast as fc
from flockcast.runtime.memory import require


def test_only_work_that_cannot_fit_is_refused():
    require(2**10, "A small table", "Use fewer series.")
    with pytest.raises(fc.InputError, match=r"A table needs 1,048,576\.0 GiB.*Use fewer series"):
        require(2**50, "A table", "Use fewer series.")

from functools import partial

import pytest

from tests.runtimes.wheels import wheel_in


@pytest.fixture
def wheel(tmp_path):
    return partial(wheel_in, tmp_path)

import gc

import pytest

from gsgp_export.support.collector import rare_collections


def test_overlapping_fits_and_errors_leave_the_collector_as_it_was():
    usual, first, second = gc.get_threshold(), rare_collections(), rare_collections()
    first.__enter__()
    with pytest.raises(ValueError), second:
        assert gc.get_threshold() > usual
        first.__exit__(None, None, None)
        raise ValueError
    assert gc.get_threshold() == usual

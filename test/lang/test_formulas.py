"""Seeded kernels against NumPy. TILEWRIGHT_FORMULAS sets how many."""

import os

import numpy as np
import pytest
from formulas import draw_case


@pytest.mark.parametrize("seed", range(int(os.environ.get("TILEWRIGHT_FORMULAS", "120"))))
def test_it_agrees_with_numpy(define, run, seed):
    case = draw_case(seed)
    results = run(define(case.text).drawn, *case.arguments)
    results = results if isinstance(results, tuple) else [results]
    for got, wanted in zip(results, case.wanted, strict=True):
        assert np.isfinite(wanted).all()
        np.testing.assert_allclose(got, wanted, rtol=case.tolerance, err_msg=case.text)

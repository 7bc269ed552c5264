import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """
import numpy as np
from seqvat.inference.chain_kernels import path_scores
edge, paths = np.zeros(2), np.ones((1, 1, 1), np.int64)
print(path_scores(np.array([[[1.0, 5.0]]]), np.zeros((2, 2)), edge, edge, np.array([1]), paths))
"""


def test_the_kernels_run_with_no_place_for_their_cache():
    # Root may write anywhere, so Numba is left only a locator that never applies.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True) == "[[5.]]\n"

import os
import subprocess
import sys

import numpy as np
from reference import ROOT


def test_fuzzed_files_with_bounds_checks(tmp_path):
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    fuzzer = ROOT / "tests" / "fuzz.py"
    output = subprocess.check_output(
        [sys.executable, fuzzer, "1500"], env=env, text=True, timeout=300
    )
    accepted = np.array(output.split(), int)
    assert ((accepted > 20) & (accepted < 1480)).all()

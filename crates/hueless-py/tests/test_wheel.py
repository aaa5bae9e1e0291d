"""The installed wheel, outside the source tree."""

import subprocess
import sys
from importlib.metadata import distribution

FIT_SCRIPT = """
import hueless, numpy as np
x = np.random.default_rng(0).normal(size=(300, 1))
print(hueless.__file__, hueless.Regressor().fit(x, 2 * x[:, 0]).predict([[1.0]])[0], sep="\\n")
"""


def test_fit_works_in_isolated_interpreter(tmp_path):
    stdout = subprocess.check_output(
        [sys.executable, "-I", "-c", FIT_SCRIPT], cwd=tmp_path, text=True
    )
    source, prediction = stdout.splitlines()
    assert source.startswith(sys.prefix)
    assert abs(float(prediction) - 2) < 1e-3


def test_wheel_includes_third_party_licences():
    notices = distribution("hueless").read_text("licenses/THIRD-PARTY-NOTICES")
    assert all(f"\n{name} (" in notices for name in ("faer", "pyo3", "rayon"))
    assert "Permission is hereby granted" in notices

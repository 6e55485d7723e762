import numpy as np
import pandas as pd

from netsim.usercode.arrays import as_arrays, digest

X = np.arange(6000.0).reshape(2000, 3)


def test_equal_values_have_one_hash_however_they_are_held(tmp_path):
    np.savez(tmp_path / "x.npz", x=X)
    forms = [{"x": X}, {"x": np.asfortranarray(X)}, np.load(tmp_path / "x.npz")]
    assert len({digest(as_arrays(form)) for form in forms}) == 1


def test_any_difference_changes_the_hash():
    edited = X.copy()
    edited[1000, 1] += 1e-9
    frames = [pd.DataFrame(x, columns=list(names)) for x in (X, edited) for names in ("abc", "abd")]
    text = [np.array(["a"] * 2000 + [middle] + ["a"] * 2000, object) for middle in "ab"]
    forms = [X, edited, X.reshape(3, 2000), X.astype("f4"), [X], (X, X), *frames, *text]
    assert len({digest(as_arrays(form)) for form in forms}) == len(forms)

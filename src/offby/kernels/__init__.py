"""Compiled loops over rows of sums and tables of rows. No I/O, and no users' types."""

import os

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

# The vector loops are imported as built for this processor's widest registers.
for _folder, _feature in (("avx2", "AVX2"), ("avx512", "AVX512_SKX")):
    if __cpu_features__.get(_feature):
        __path__.insert(0, __path__[-1] + os.sep + _folder)

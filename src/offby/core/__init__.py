"""Terms, rows, input coercion and the table of metrics. No I/O."""

import os

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

# These folders hold the vector loops built for wider registers. Their results have the same bits.
for _folder, _feature in (("avx2", "AVX2"), ("avx512", "AVX512_SKX")):
    if __cpu_features__.get(_feature):
        __path__.insert(0, __path__[-1] + os.sep + _folder)

"""Terms, rows, input coercion and the table of metrics. No I/O."""

import os

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]


def prefer_wide_builds(path: list[str]) -> None:
    """Have a package import its vector loops as built for this processor's widest registers."""
    for folder, feature in (("avx2", "AVX2"), ("avx512", "AVX512_SKX")):
        if __cpu_features__.get(feature):
            path.insert(0, path[-1] + os.sep + folder)


prefer_wide_builds(__path__)

"""Whether figures from several seeds differ by more than chance."""

from collections.abc import Sequence

import numpy as np


def t_test(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Welch's two-sided p-value; None if `first` is a single figure. A single `second` is taken as exact."""
    from scipy import stats

    if len(first) < 2:
        return None
    if np.ptp(first) == np.ptp(second) == 0:
        return float(first[0] == second[0])
    if len(second) == 1:
        return float(stats.ttest_1samp(first, second[0]).pvalue)
    # Given the figures themselves, scipy warns when one side's are all equal.
    moments = [value for side in (first, second) for value in (np.mean(side), np.std(side, ddof=1), len(side))]
    return float(stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue)

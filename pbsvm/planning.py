"""labels_needed."""

from numbers import Integral

from pbsvm.bounds import planning
from pbsvm.data.options import check_delta, check_share


def labels_needed(
    expected_error: float,
    target: float,
    delta: float = 0.05,
    power: float = 0.8,
    n_figures: int = 1,
    prevalence: float | None = None,
) -> int:
    """The held-out rows that it takes to certify an error of at most `target`.

    This is a plan, not a guarantee, and it is for independent rows, not for groups. The power is
    for this bound alone: the chance that several bounds all meet their targets is lower.

    Parameters
    ----------
    expected_error : float
        The classifier's true error, which must be below `target`. For a sensitivity, one minus it.
    target : float
        The error bound that is wanted. One that needs over 2,000,000 sizes tried is refused.
    delta : float, default=0.05
        The chance that the certificate is false.
    power : float, default=0.8
        The chance of meeting the target, with this many rows or with any larger number.
    n_figures : int, default=1
        The bounds that share delta evenly: 3 for two classes with ``per_class=True``.
    prevalence : float, default=None
        For a bound about one class or subgroup, its share of the population. The answer is then
        the rows of all kinds, and allows for chance in how many of them are of that one.

    Returns
    -------
    int
        The number of rows.

    Examples
    --------
    >>> from pbsvm import labels_needed
    >>> labels_needed(expected_error=0.05, target=0.1)
    203
    """
    target = check_share("target", target)
    power = check_share("power", power)
    error = 0.0 if expected_error == 0 else check_share("expected_error", expected_error)
    if error >= target:
        raise ValueError(
            f"No number of rows will do: target ({target}) must be above expected_error ({error})."
        )
    if isinstance(n_figures, bool) or not isinstance(n_figures, Integral) or n_figures < 1:
        raise ValueError(f"n_figures must be a whole number, at least 1; got {n_figures!r}.")
    share = check_delta(delta) / int(n_figures)
    if prevalence is None:
        return planning.rows_for_power(error, target, share, power)
    prevalence = check_share("prevalence", prevalence)
    return planning.rows_for_class(error, target, share, power, prevalence)

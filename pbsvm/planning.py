"""labels_needed."""

from pbsvm.bounds import planning
from pbsvm.data.options import check_delta, check_share


def labels_needed(
    expected_error: float, target: float, delta: float = 0.05, power: float = 0.8
) -> int:
    """The held-out rows that it takes to certify an error of at most `target`.

    This is a plan, not a guarantee, and it is for independent rows, not for groups. For a class's
    figure, count that class's rows, and pass its share of delta.

    Parameters
    ----------
    expected_error : float
        The classifier's true error, which must be below `target`.
    target : float
        The error bound that is wanted.
    delta : float, default=0.05
        The chance that the certificate is false.
    power : float, default=0.8
        The chance of meeting the target, with this many rows or with any larger number.

    Returns
    -------
    int
        The number of rows.
    """
    target, power = check_share("target", target), check_share("power", power)
    error = 0.0 if expected_error == 0 else check_share("expected_error", expected_error)
    if error >= target:
        raise ValueError(
            f"No number of rows will do: target ({target}) must be above expected_error ({error})."
        )
    return planning.rows_for_power(error, target, check_delta(delta), power)

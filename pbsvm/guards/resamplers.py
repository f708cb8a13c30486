"""Steps that add or drop rows, after which the rows are no longer independent draws."""

from typing import Any


def refuse_resamplers(pipeline: Any) -> None:
    for name, step in pipeline.get_params(deep=True).items():
        if hasattr(step, "fit_resample"):
            raise ValueError(
                f"BoundSearch cannot certify step {name!r}: a resampler adds or drops rows, so "
                "they are no longer independent draws. Remove it, and use PriorSVC's class_weight "
                "or CertifiedClassifier."
            )

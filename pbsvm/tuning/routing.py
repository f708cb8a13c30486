"""A search's sample weights under scikit-learn's metadata routing."""

import warnings
from copy import deepcopy
from typing import Any

from sklearn import config_context, get_config
from sklearn.utils.metadata_routing import get_routing_for_object

from pbsvm._typing import Column, Estimator
from pbsvm.tuning.grid import last_step
from pbsvm.wrapping.fitting import is_routing, router_to
from pbsvm.wrapping.parts import split_model


def _request(estimator: Estimator) -> bool | str | None:
    return get_routing_for_object(last_step(estimator)[1]).fit.requests["sample_weight"]


def routing_of(search: Estimator, estimator: Estimator, requests: Any) -> Any:
    """Until the classifier makes a request, the search takes the weights on its own."""
    if _request(estimator) is None:
        return requests
    requests = deepcopy(requests)
    if requests.fit.requests["sample_weight"] is None:
        requests.fit.add_request(param="sample_weight", alias=False)
    return router_to(last_step(estimator)[1], search).add_self_request(requests)


def routed_weights(estimator: Estimator, sample_weight: Column, aliased: dict[str, Any]) -> Column:
    request = _request(estimator) if is_routing() else None
    if unknown := sorted(aliased.keys() - {request}):
        raise TypeError(f"BoundSearch.fit got the unexpected arguments {unknown}.")
    if is_routing() and sample_weight is not None:
        for step in split_model(estimator).steps:
            if _has_asked_for_weights(step):
                warnings.warn(
                    f"{type(step).__name__} asks for sample_weight, but BoundSearch gives none to "
                    "a transformer: weights may carry a trace of the counted rows.",
                    UserWarning,
                    stacklevel=3,
                )
    if isinstance(request, str):
        return aliased.get(request)
    return None if request is False else sample_weight


def _has_asked_for_weights(step: Estimator) -> bool:
    """The requests that scikit-learn makes by itself, from version 1.10, do not count."""
    name = "enable_metadata_auto_requests"
    settings = {name: False} if name in get_config() else {}
    with config_context(**settings):
        return bool(get_routing_for_object(step).consumes("fit", ["sample_weight"]))

"""An ONNX graph under construction, into which skl2onnx's conversions can be spliced."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import convert_sklearn
from skl2onnx.algebra.onnx_ops import OnnxIsNaN, OnnxWhere
from skl2onnx.common.data_types import DoubleTensorType, StringTensorType
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer

from pbsvm._typing import Array

_OPSETS = {"": 18, "ai.onnx.ml": 3}
# The default locale, en_US, is missing from most containers.
_TEXT_OPTIONS: dict[Any, Any] = dict.fromkeys(
    (CountVectorizer, TfidfVectorizer), {"locale": "C.UTF-8"}
)
#: Tensors by name, each with some rows of its values.
Tensors = dict[str, Array]


class Graph:
    def __init__(self, inputs: Tensors) -> None:
        self.inputs, self.nodes, self.constants = inputs, list[Any](), list[Any]()

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, whose inputs are names or constants, and return its output's name."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"pbsvm_{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"pbsvm_constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def splice(self, estimator: Any, inputs: Tensors, **options: Any) -> Tensors:
        """Add skl2onnx's conversion of the estimator, and return its last output as float64."""
        try:
            converted = convert_sklearn(
                estimator,
                initial_types=[(name, _type_of(rows)) for name, rows in inputs.items()],
                target_opset=_OPSETS,
                options=_TEXT_OPTIONS | {id(estimator): options},
                custom_conversion_functions={SimpleImputer: _convert_imputer},
            )
            feed = {
                i.name: rows for i, rows in zip(converted.graph.input, inputs.values(), strict=True)
            }
            output = session_of(converted).run(None, feed)[-1]
        except Exception as error:  # The two libraries raise many kinds.
            raise refusal(
                estimator, f"skl2onnx has no float64 form of it. {error!s:.500}"
            ) from error
        graph = onnx.compose.add_prefix(converted, f"pbsvm_part_{len(self.nodes)}_").graph
        for name, inner in zip(inputs, graph.input, strict=True):
            self.nodes.append(helper.make_node("Identity", [name], [inner.name]))
        self.nodes += graph.node
        self.constants += graph.initializer
        name = graph.output[-1].name
        if output.dtype == object:
            return {name: output}
        return {self.op("Cast", name, to=TensorProto.DOUBLE): output.astype(float)}

    def finish(self, label: str, classes: Array, scores: str) -> Any:
        outputs = []
        for name, tensor, dtype, shape in (
            ("label", label, classes.dtype, [None]),
            ("scores", scores, np.dtype(float), [None, None]),
        ):
            # A column of X may already have this name.
            name = f"output_{name}" if name in self.inputs else name
            self.nodes.append(helper.make_node("Identity", [tensor], [name]))
            outputs.append(_described(name, dtype, shape))
        inputs = [
            _described(n, rows.dtype, [None, *rows.shape[1:]]) for n, rows in self.inputs.items()
        ]
        graph = helper.make_graph(self.nodes, "pbsvm", inputs, outputs, self.constants)
        opsets = _OPSETS | {"com.microsoft": 1}
        used = {node.domain for node in self.nodes}
        imports = [helper.make_opsetid(domain, opsets[domain]) for domain in sorted(used)]
        return helper.make_model(graph, opset_imports=imports, ir_version=8, producer_name="pbsvm")


def session_of(model: Any) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def refusal(part: Any, reason: str) -> ValueError:
    name = getattr(part, "__name__", type(part).__name__)
    return ValueError(f"to_onnx cannot convert {name}: {reason}")


def _described(name: str, dtype: Any, shape: list[Any]) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def _type_of(rows: Array) -> Any:
    kind = StringTensorType if rows.dtype == object else DoubleTensorType
    return kind([None, *rows.shape[1:]])


def _convert_imputer(scope: Any, operator: Any, container: Any) -> None:
    """ONNX's own Imputer takes no float64."""
    imputer, (X,), version = operator.raw_operator, operator.inputs, container.target_opset
    fills = imputer.statistics_
    if fills.dtype == object or imputer.add_indicator or not np.isnan(imputer.missing_values):
        raise NotImplementedError("SimpleImputer must fill NaN among numbers, with no indicator.")
    is_missing = OnnxIsNaN(X, op_version=version)
    filled = OnnxWhere(is_missing, fills, X, op_version=version, output_names=operator.outputs)
    filled.add_to(scope, container)

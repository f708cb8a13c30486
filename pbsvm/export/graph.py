"""An ONNX graph under construction, into which skl2onnx's conversions can be spliced."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from pbsvm._typing import Array, Estimator
from pbsvm.runtime.loading import load

_OPSETS = {"": 18, "ai.onnx.ml": 3}
# Sums run in another order, and scikit-learn divides sparse rows by multiplying them.
_INEXACT = ("MatMul", "Div", "Log")


class Tensor(NamedTuple):
    """A tensor's name, and some rows of its values: floats, or objects for text."""

    name: str
    rows: Array

    @property
    def width(self) -> int:
        return self.rows.shape[1]


class Graph:
    def __init__(self, most_rows: int = 1) -> None:
        #: A check runs the graph on at most so many rows at once.
        self.most_rows = most_rows
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        #: The name of each node and constant by its content, so that outputs share their work.
        self._names: dict[bytes, str] = {}
        #: The constants that are a single float.
        self._numbers: dict[str, float] = {}
        #: The tensors whose last digits may differ from the model's.
        self.inexact: set[str] = set()
        #: Masks of the rows on which the graph may differ from the model. They get NaN scores.
        self.unanswered: list[str] = []
        #: The texts that stand for a missing value, which an ONNX string cannot be.
        self.missing_texts: set[str] = set()

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, whose inputs are names or constants, and return its output's name."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        node = helper.make_node(kind, self._kept_exact(kind, names), [], **attributes)
        content = hashlib.sha256(node.SerializeToString()).digest()
        if content not in self._names:
            self._names[content] = f"pbsvm_{kind}_{len(self.nodes)}"
            node.output.append(self._names[content])
            self.nodes.append(node)
            if kind in _INEXACT or self.inexact.intersection(names):
                self.inexact.update(node.output)
        return self._names[content]

    def _kept_exact(self, kind: str, inputs: Sequence[str]) -> list[str]:
        """The inputs of a node, with any single number that an optimiser would round hidden.

        onnxruntime drops a node whose constant is neutral as a float32, and its versions 1.26 to
        1.31 fold a factor beside a MatMul into a float32. Both need a shape that is known early.
        """
        names = list(inputs)
        for index, name in enumerate(inputs):
            if name in self._numbers and _may_be_rounded(kind, self._numbers[name]):
                ones = self.op("Min", self.op("Shape", inputs[1 - index]), 1)
                names[index] = self.op("Expand", name, ones)
        return names

    def constant(self, value: Any) -> str:
        constant = numpy_helper.from_array(np.asarray(value))
        content = hashlib.sha256(constant.SerializeToString()).digest()
        if content not in self._names:
            self._names[content] = f"pbsvm_constant_{len(self.constants)}"
            constant.name = self._names[content]
            self._keep(constant)
        return self._names[content]

    def _keep(self, constant: TensorProto) -> None:
        self.constants.append(constant)
        if constant.data_type == TensorProto.DOUBLE and math.prod(constant.dims) == 1:
            self._numbers[constant.name] = numpy_helper.to_array(constant).item()

    def as_float(self, name: str) -> str:
        return self.op("Cast", name, to=TensorProto.DOUBLE)

    def find(self, texts: str, keys: list[str]) -> str:
        """The position of each text among the keys, or -1."""
        options = {"keys_strings": keys, "values_int64s": range(len(keys)), "default_int64": -1}
        return self.op("LabelEncoder", texts, domain="ai.onnx.ml", **options)

    def leave_unanswered(self, mask: str) -> None:
        """Give NaN scores to each row that has a true entry in this matrix."""
        counts = self.op("ReduceSum", self.op("Cast", mask, to=TensorProto.FLOAT), [1], keepdims=0)
        self.unanswered.append(self.op("Cast", counts, to=TensorProto.BOOL))

    def reject_non_finite(self, X: str, allows_nan: bool = False) -> None:
        """Leave unanswered the rows for which scikit-learn raises an error."""
        mask = self.op("IsInf", X)
        if not allows_nan:
            mask = self.op("Or", mask, self.op("IsNaN", X))
        self.leave_unanswered(mask)

    def unanswered_from(self, inputs: list[Tensor]) -> list[str]:
        """The masks in `unanswered` that need no other inputs than these."""
        known = {tensor.name for tensor in inputs} | {constant.name for constant in self.constants}
        for node in self.nodes:
            if known.issuperset(node.input):
                known.update(node.output)
        return sorted(known.intersection(self.unanswered))

    def splice(self, estimator: Estimator, X: Tensor) -> str:
        """Add skl2onnx's conversion of the estimator, and return its last output as float64."""
        try:
            skl2onnx = load("skl2onnx")
        except Exception as error:  # Versions that do not match fail in many ways.
            raise ImportError(
                f"to_onnx needs skl2onnx for {type(estimator).__name__}, and importing it failed "
                f"with {error!r}. pbsvm's onnx extra installs versions that work together."
            ) from error
        kind = load("skl2onnx.common.data_types").DoubleTensorType([None, X.width])
        try:
            converted = skl2onnx.convert_sklearn(
                estimator, initial_types=[(X.name, kind)], target_opset=_OPSETS
            )
        except Exception as error:  # The converters raise many kinds.
            raise refusal(estimator, f"skl2onnx has no form of it. {error!s:.500}") from error
        part = onnx.compose.add_prefix(converted, f"pbsvm_part_{len(self.nodes)}_").graph
        self.nodes.append(helper.make_node("Identity", [X.name], [part.input[0].name]))
        for constant in part.initializer:
            self._keep(constant)
        for node in part.node:
            node.input[:] = self._kept_exact(node.op_type, node.input)
            self.nodes.append(node)
        output = self.as_float(part.output[-1].name)
        self.inexact.add(output)
        # A later part must not take a NaN from an overflow for a missing value.
        self.reject_non_finite(output)
        return output

    def model(self, inputs: list[Tensor], outputs: list[onnx.ValueInfoProto]) -> onnx.ModelProto:
        """The part of the graph that leads from these inputs to these outputs."""
        given = {tensor.name for tensor in inputs}
        needed = {output.name for output in outputs}
        nodes = []
        for node in reversed(self.nodes):
            if any(name in needed and name not in given for name in node.output):
                nodes.append(node)
                needed.update(node.input)
        constants = [constant for constant in self.constants if constant.name in needed]
        graph = helper.make_graph(
            nodes[::-1], "pbsvm", [described(tensor) for tensor in inputs], outputs, constants
        )
        opsets = _OPSETS | {"com.microsoft": 1}
        used = {node.domain for node in nodes}
        imports = [helper.make_opsetid(domain, opsets[domain]) for domain in sorted(used)]
        return helper.make_model(graph, opset_imports=imports, ir_version=8, producer_name="pbsvm")

    def runner(self, inputs: list[Tensor], outputs: list[str]) -> Callable[[list[Array]], Any]:
        """A function from the rows of these inputs to the rows of these outputs."""
        model = self.model(inputs, [helper.make_empty_tensor_value_info(name) for name in outputs])
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        names = [tensor.name for tensor in inputs]
        return lambda rows: session.run(None, dict(zip(names, map(_fed, rows), strict=True)))


def described(tensor: Tensor) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(tensor.rows.dtype)
    return helper.make_tensor_value_info(tensor.name, kind, [None, *tensor.rows.shape[1:]])


def refusal(part: Any, reason: str) -> ValueError:
    name = getattr(part, "__name__", type(part).__name__)
    return ValueError(f"to_onnx cannot convert {name}: {reason}")


def unlisted(part: Any, kind: str, names: Iterable[str]) -> ValueError:
    return refusal(
        part,
        "no graph of it is known to agree with it on every row. Ship the model as a pickle, or "
        f"fit one with these {kind}: {', '.join(sorted(names))}.",
    )


def _may_be_rounded(kind: str, value: float) -> bool:
    if kind in ("Mul", "Div"):
        is_power_of_two = abs(math.frexp(value)[0]) == 0.5
        return not (is_power_of_two and 1e-9 < abs(value) < 1e9)
    return kind in ("Add", "Sub") and 0 < abs(value) < 1e-37


def _fed(rows: Array) -> Array:
    """The rows as a graph takes them. Text has no missing value, so NaN becomes "nan"."""
    return np.vectorize(str, [object])(rows) if rows.dtype == object else rows

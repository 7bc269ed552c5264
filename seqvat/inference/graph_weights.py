"""Giving a traced graph its weights, as floats or as bytes. An archive's engine and an export both get theirs here."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from seqvat.common.errors import SeqvatError
from seqvat.inference.batches import Array
from seqvat.inference.byte_grid import LEAST_WORTH_PACKING, STEPS, as_bytes
from seqvat.inference.graph import WEIGHT_PREFIX

OPSET = 17

_IR_VERSION = 8
_RUNTIMES_DOMAIN = "com.microsoft"
_LARGEST_FILE = 2**31 - 2**26  # protobuf's limit, less room for the graph itself
_LARGEST_INLINE = 1_024  # bytes. ONNX Runtime reads small initializers, such as shapes, before it takes the others
_LARGEST_FACTOR = 64  # a CPU without VNNI adds two products of a byte and a weight in 16 bits, and 2 * 255 * 64 fits


class WeightedGraph:
    """A graph with its weights, which are named and stored as in an archive.

    The matrices in `int8` are multiplied, or looked up, in whole numbers. With `as_small_as_possible` every other large
    matrix is rounded to bytes too, and becomes floats again when the graph is loaded.
    """

    def __init__(
        self,
        serialised: bytes,
        weights: Mapping[str, Array],
        *,
        int8: Collection[str] = (),
        as_small_as_possible: bool = False,
    ) -> None:
        self._traced = onnx.load_model_from_string(serialised).graph
        _refuse_all_but_arithmetic(self._traced)
        self._stored = weights
        self._int8 = {WEIGHT_PREFIX + name for name in int8}
        self._nodes: list[Any] = []
        self._arrays: dict[str, Array] = {}
        self._rounded_inputs: set[str] = set()
        self._transposed = {node.output[0]: node.input[0] for node in self._traced.node if _transposes_a_matrix(node)}
        for node in self._traced.node:
            self._add_node(node)
        self._drop_unused_transposes()
        self._add_float_weights(as_bytes_too=as_small_as_possible)

    def for_session(self) -> tuple[bytes, dict[str, Array]]:
        """Return the graph, and apart from it the values of its large initializers, which may pass 2 GB."""
        large = {name: array for name, array in self._arrays.items() if array.nbytes > _LARGEST_INLINE}
        model = self._model()
        for name, array in self._arrays.items():
            tensor = _held_elsewhere(name, array) if name in large else onnx.numpy_helper.from_array(array, name)
            model.graph.initializer.append(tensor)
        return model.SerializeToString(), large

    def save(self, path: Path) -> None:
        """Write a whole ONNX model. Weights of over 2 GB go in a file beside it."""
        model = self._model()
        for name, array in self._arrays.items():
            model.graph.initializer.add().CopyFrom(onnx.numpy_helper.from_array(array, name))
        is_too_large = sum(array.nbytes for array in self._arrays.values()) > _LARGEST_FILE
        onnx.save_model(model, path, save_as_external_data=is_too_large, location=f"{path.name}.data")

    def _model(self) -> Any:
        """Return a new model without initializers. Of the stored one it has only nodes, inputs and outputs."""
        inputs = [each for each in self._traced.input if not each.name.startswith(WEIGHT_PREFIX)]
        graph = helper.make_graph(self._nodes, "tagger", inputs, self._traced.output)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(_RUNTIMES_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)

    def _add_node(self, node: Any) -> None:
        """Add a traced node, or its form in whole numbers if it reads one of the `int8` matrices."""
        settings = {each.name: helper.get_attribute_value(each) for each in node.attribute if each.name != "value"}
        if node.op_type == "MatMul" and self._transposed.get(node.input[1]) in self._int8:
            self._add_product(node.input[0], self._transposed[node.input[1]], node.output[0])
        elif node.op_type == "Gather" and node.input[0] in self._int8 and not settings.get("axis"):
            self._add_lookup(node.input[0], node.input[1], node.output[0])
        elif node.op_type == "Gemm" and node.input[1] in self._int8 and _is_linear_layer(node, settings):
            rows, matrix, bias = node.input
            product = f"{node.output[0]}.product"
            self._add_product(rows, matrix, product, is_transposed=not settings.get("transB"))
            self._add("Add", [product, bias], node.output[0])
        else:
            self._nodes.append(node)

    def _add_product(self, rows: str, matrix: str, output: str, *, is_transposed: bool = False) -> None:
        """Add `output = rows @ matrix.T`, in whole numbers."""
        factors, steps = f"{matrix}.factors", f"{matrix}.factor_steps"
        if factors not in self._arrays:
            floats = self._floats(matrix)
            counts, sizes = as_bytes(floats.T if is_transposed else floats, _LARGEST_FACTOR)
            self._arrays |= {factors: np.ascontiguousarray(counts.T), steps: sizes[:, 0]}
        self._round_each_row(rows)
        inputs = [f"{rows}.bytes", factors, "int8.one", steps, "int8.zero"]
        in_steps = self._add("MatMulIntegerToFloat", inputs, f"{output}.in_steps", domain=_RUNTIMES_DOMAIN)
        self._add("Mul", [in_steps, f"{rows}.step"], output)

    def _round_each_row(self, rows: str) -> None:
        """Add `ROWS.bytes` and `ROWS.step`.

        Each row has its own step. ONNX Runtime's dynamic quantisation takes one for the whole batch, which makes a
        text's answer depend on its neighbours.
        """
        if rows in self._rounded_inputs:
            return
        self._rounded_inputs.add(rows)
        self._arrays |= {
            "int8.one": np.array(1, np.float32),
            "int8.zero": np.array(128, np.uint8),
            "int8.largest": np.array(127, np.float32),
            "int8.least_step": np.array(1e-20, np.float32),
        }
        sizes = self._add("Abs", [rows], f"{rows}.sizes")
        largest = self._add("ReduceMax", [sizes], f"{rows}.largest", axes=[-1])
        exact_step = self._add("Div", [largest, "int8.largest"], f"{rows}.exact_step")
        step = self._add("Max", [exact_step, "int8.least_step"], f"{rows}.step")
        counts = self._add("Div", [rows, step], f"{rows}.counts")
        self._add("QuantizeLinear", [counts, "int8.one", "int8.zero"], f"{rows}.bytes")

    def _add_lookup(self, table: str, ids: str, output: str) -> None:
        """Add `output = table[ids]`, from a table that stays in bytes."""
        counts, steps = self._add_bytes(table)
        found = self._add("Gather", [counts, ids], f"{output}.bytes_found")
        floats = self._add("Cast", [found], f"{output}.floats_found", to=TensorProto.FLOAT)
        self._add("Mul", [floats, self._add("Gather", [steps, ids], f"{output}.steps_found")], output)

    def _drop_unused_transposes(self) -> None:
        used = _names_read_by(self._nodes)
        self._nodes = [node for node in self._nodes if node.output[0] in used or node.output[0] not in self._transposed]

    def _add_float_weights(self, *, as_bytes_too: bool) -> None:
        """Give a value to each weight that a node still reads as it was traced."""
        used, later_nodes = _names_read_by(self._nodes), self._nodes
        self._nodes = []
        for name in (each.name for each in self._traced.input):
            if name not in used or not name.startswith(WEIGHT_PREFIX):
                continue
            weight = self._floats(name)
            if as_bytes_too and weight.ndim == 2 and weight.dtype == np.float32 and weight.size >= LEAST_WORTH_PACKING:
                counts, steps = self._add_bytes(name)
                self._add("Mul", [self._add("Cast", [counts], f"{name}.floats", to=TensorProto.FLOAT), steps], name)
            else:
                self._arrays[name] = weight
        self._nodes += later_nodes

    def _add_bytes(self, matrix: str) -> tuple[str, str]:
        """Add a matrix as bytes and steps, and return the names of the two."""
        name = matrix.removeprefix(WEIGHT_PREFIX)
        if name + STEPS in self._stored:
            counts, steps = self._stored[name], self._stored[name + STEPS]
        else:
            counts, steps = as_bytes(self._stored[name])
        self._arrays |= {f"{matrix}.bytes": counts, matrix + STEPS: steps}
        return f"{matrix}.bytes", matrix + STEPS

    def _floats(self, weight: str) -> Array:
        name = weight.removeprefix(WEIGHT_PREFIX)
        if name + STEPS in self._stored:
            return self._stored[name] * self._stored[name + STEPS]
        return self._stored[name]

    def _add(self, operator: str, inputs: list[str], output: str, **settings: Any) -> str:
        self._nodes.append(helper.make_node(operator, inputs, [output], **settings))
        return output


def _refuse_all_but_arithmetic(part: Any) -> None:
    """Raise if any part of a graph, however deep, names a file or an operator outside the ONNX standard."""
    if isinstance(part, TensorProto) and (part.external_data or part.data_location != TensorProto.DEFAULT):
        raise SeqvatError("its graph names a file, which a model may not do")
    if isinstance(part, onnx.NodeProto) and (part.domain or not onnx.defs.has(part.op_type)):
        raise SeqvatError(f"its graph has the operator {part.op_type!r}, which is not in the ONNX standard")
    for field, value in part.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                _refuse_all_but_arithmetic(inner)


def _names_read_by(nodes: Collection[Any]) -> set[str]:
    """Return the inputs of these nodes, and of those in their branches and loops."""
    names = set()
    for node in nodes:
        names.update(node.input)
        for attribute in node.attribute:
            names |= _names_read_by(attribute.g.node)
    return names


def _transposes_a_matrix(node: Any) -> bool:
    is_of_weight = node.op_type == "Transpose" and node.input[0].startswith(WEIGHT_PREFIX)
    return is_of_weight and all(list(order.ints) == [1, 0] for order in node.attribute)


def _is_linear_layer(gemm: Any, settings: Mapping[str, Any]) -> bool:
    is_unscaled = settings.get("alpha", 1) == settings.get("beta", 1) == 1
    return is_unscaled and not settings.get("transA") and len(gemm.input) == 3


def _held_elsewhere(name: str, array: Array) -> Any:
    """Return an initializer whose value the session is handed in memory."""
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = TensorProto(name=name, data_type=kind, dims=array.shape, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="in_memory")
    return tensor

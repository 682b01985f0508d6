#!/usr/bin/env python3
"""Write providers/embedding/builtin/encoder.onnx: the built-in model's layers, without weights.

Give it a folder that `claude-hooks model download` has filled, for the weights' names and shapes.
"""

import sys
from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from claude_hooks.providers.embedding.builtin import DIMENSIONS, files
from claude_hooks.providers.embedding.builtin.convert import LAYER_COUNT
from claude_hooks.providers.embedding.builtin.encoder import GRAPH

FUSED = "com.microsoft"  # onnxruntime's own operators
HEADS = 12


class Nodes(list):
    def add(self, operator: str, *inputs: str, **attributes: object) -> str:
        output = f"{operator}{len(self)}"
        self.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def linear(self, name: str, values: str) -> str:
        weights = (f"{name}.weight", f"{name}.scale", "", f"{name}.bias")
        return self.add("DynamicQuantizeMatMul", values, *weights, domain=FUSED)

    def norm_of_sum(self, name: str, *terms: str) -> str:
        weights = (f"{name}.LayerNorm.weight", f"{name}.LayerNorm.bias")
        return self.add("SkipLayerNormalization", *terms, *weights, domain=FUSED, epsilon=1e-12)

    def layer(self, name: str, asking: str, context: str) -> str:
        query = self.linear(f"{name}.attention.self.query", asking)
        key = self.linear(f"{name}.attention.self.key", context)
        value = self.linear(f"{name}.attention.self.value", context)
        attended = self.add("MultiHeadAttention", query, key, value, domain=FUSED, num_heads=HEADS)
        attended = self.linear(f"{name}.attention.output.dense", attended)
        state = self.norm_of_sum(f"{name}.attention.output", attended, asking)
        damped = self.add("Mul", state, f"{name}.intermediate.damping")
        wide = self.add("Gelu", self.linear(f"{name}.intermediate.dense", damped), domain=FUSED)
        return self.norm_of_sum(f"{name}.output", self.linear(f"{name}.output.dense", wide), state)


def placeholder(name: str, array: np.ndarray) -> TensorProto:
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = TensorProto(name=name, dims=array.shape, data_type=kind)
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=files.LAYERS)
    return tensor


def graph_for(folder: Path) -> ModelProto:
    nodes = Nodes()
    places = nodes.add("Gather", "embeddings.places", "places")
    state = nodes.norm_of_sum("embeddings", "tokens", places)
    for number in range(LAYER_COUNT - 1):
        state = nodes.layer(f"encoder.layer.{number}", state, state)
    # The vector is the first token's, so the last layer need not work out the others.
    first = nodes.add("Gather", state, "first", axis=1)
    output = nodes.layer(f"encoder.layer.{LAYER_COUNT - 1}", first, state)
    with np.load(folder / files.LAYERS) as layers:
        weights = [placeholder(name, array) for name, array in layers.items()]
    graph = helper.make_graph(
        nodes,
        "encoder",
        [
            helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, "length", DIMENSIONS]),
            helper.make_tensor_value_info("places", TensorProto.INT64, [1, "length"]),
        ],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, 1, DIMENSIONS])],
        [*weights, numpy_helper.from_array(np.zeros(1, np.int64), "first")],
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
    return helper.make_model(graph, opset_imports=versions, ir_version=8)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    GRAPH.write_bytes(graph_for(Path(sys.argv[1])).SerializeToString())

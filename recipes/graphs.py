"""Write the ONNX graphs that let the shipped weights run without torch. They hold no weights.

python recipes/graphs.py

Run it after any change to a network's `forward`. A test fails while a graph is stale.
"""

import argparse
from pathlib import Path

import onnx
import torch
from safetensors.torch import load_file

from crispdepth.models.specs import GRAPHS, shipped_specs
from crispdepth.runtime.openvino_session import WEIGHT_PREFIX
from crispdepth.runtime.spec import GraphSpec
from crispdepth.runtime.torch_session import Graph, to_onnx


def stored_names(graph: Graph, path: Path) -> dict[str, str]:
    """Each weight's name in the file. `transformers` renames some, so those are found by value."""
    stored, names = {key: weight.float() for key, weight in load_file(path).items()}, {}
    for name, weight in graph.state_dict().items():
        key = name.removeprefix("network.")
        if key not in stored:
            (key,) = [key for key in stored if torch.equal(stored[key], weight)]
        names[name] = WEIGHT_PREFIX + key
    return names


def weightless(spec: GraphSpec) -> onnx.ModelProto:
    """With short names, and with equal constants stored once."""
    module = spec.built()
    model = onnx.load_from_string(to_onnx(module, with_weights=False))
    graph, constants = model.graph, {}
    names = {"": "", **{port.name: port.name for port in (*graph.input, *graph.output)}}
    names |= stored_names(module, spec.files[0])
    for port in graph.input:
        port.name = names[port.name]
    nodes = []
    for node in graph.node:
        if node.op_type == "Constant":
            first = constants.setdefault(node.attribute[0].SerializeToString(), node.output[0])
            if first in names:
                names[node.output[0]] = names[first]
                continue
        node.name = ""
        node.input[:] = [names[name] for name in node.input]
        node.output[:] = [names.setdefault(name, f"v{len(names)}") for name in node.output]
        nodes.append(node)
    graph = onnx.helper.make_graph(nodes, spec.name, graph.input, graph.output)
    return onnx.helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version
    )


def main(output: Path) -> None:
    output.mkdir(exist_ok=True)
    graphs = {spec.onnx.name: weightless(spec) for spec in shipped_specs() if spec.onnx}
    for path in output.glob("*.onnx"):
        path.unlink()
    for name, graph in graphs.items():
        onnx.save(graph, output / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=GRAPHS)
    main(**vars(parser.parse_args()))

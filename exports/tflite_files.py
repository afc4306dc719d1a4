"""Working on TFLite files without the converter: joining two, and reading which runtime they need."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

_RUNTIME = b"min_runtime_version"


def oldest_runtime(files: Iterable[bytes]) -> str:
    """Return the oldest TFLite release that has every op of these files, as the converter recorded it in them."""
    versions = []
    for model in map(schema.Model.GetRootAs, files):
        entries = map(model.Metadata, range(model.MetadataLength()))
        buffers = (model.Buffers(entry.Buffer()) for entry in entries if entry.Name() == _RUNTIME)
        versions += [buffer.DataAsNumpy().tobytes().rstrip(b"\0").decode() for buffer in buffers]
    return max(versions, key=lambda version: [int(number) for number in version.split(".")])


def prepend(head: bytes, backbones: Mapping[str, tuple[bytes, Mapping[str, str]]]) -> bytes:
    """Return a model that runs backbones and feeds their outputs to `head`. Their ops and weights are not changed.

    Args:
        head: A model with one signature.
        backbones: By the name that its one input is to have, each backbone's file and the output that feeds each of
            the head's inputs. Its ops that those outputs do not need are left out.
    """
    model = schema.ModelT.InitFromPackedBuf(head)
    (signature,) = model.signatureDefs
    graph = model.subgraphs[signature.subgraphIndex]
    inputs = {entry.name.decode(): entry.tensorIndex for entry in signature.inputs}
    operators = []
    for name, (file, feeds) in backbones.items():
        backbone = schema.ModelT.InitFromPackedBuf(file)
        (ends,) = backbone.signatureDefs
        outputs = {entry.name.decode(): entry.tensorIndex for entry in ends.outputs}
        places = {outputs[output]: inputs.pop(fed) for fed, output in feeds.items()}
        operators += _copy_operators(backbone, model, graph, places)
        inputs[name] = places[ends.inputs[0].tensorIndex]
    graph.operators = operators + (graph.operators or [])
    graph.inputs = list(inputs.values())
    signature.inputs = [schema.TensorMapT(name, index) for name, index in inputs.items()]
    runtime = oldest_runtime([head, *(file for file, _ in backbones.values())])
    for entry in model.metadata:
        if entry.name == _RUNTIME:
            model.buffers[entry.buffer].data = list(runtime.encode().ljust(16, b"\0"))
    builder = flatbuffers.Builder(len(head) + sum(len(file) for file, _ in backbones.values()))
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _copy_operators(source: Any, model: Any, graph: Any, places: dict[int, int]) -> list[Any]:
    """Return copies of the ops that make some tensors of `source`, and add what else they use to `model`'s `graph`.

    `places` holds those tensors' indices in `graph`, by their indices in `source`. It gains the other tensors'.
    """
    (origin,) = source.subgraphs
    buffers = {0: 0}  # the empty one

    def place(index: int) -> int:
        if index >= 0 and index not in places:  # -1 is an optional input that is left out
            tensor = copy.copy(origin.tensors[index])
            if tensor.buffer not in buffers:
                buffers[tensor.buffer] = len(model.buffers)
                model.buffers.append(source.buffers[tensor.buffer])
            tensor.buffer, places[index] = buffers[tensor.buffer], len(graph.tensors)
            graph.tensors.append(tensor)
        return places.get(index, index)

    model.operatorCodes = model.operatorCodes or []
    codes: dict[int, int] = {}
    operators = []
    for operator in map(copy.copy, reversed(origin.operators)):
        if not places.keys().isdisjoint(operator.outputs):
            if operator.opcodeIndex not in codes:
                codes[operator.opcodeIndex] = len(model.operatorCodes)
                model.operatorCodes.append(source.operatorCodes[operator.opcodeIndex])
            operator.opcodeIndex = codes[operator.opcodeIndex]
            operator.inputs, operator.outputs = list(map(place, operator.inputs)), list(map(place, operator.outputs))
            operators.append(operator)
    return operators[::-1]

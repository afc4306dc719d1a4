"""A SavedModel is a program. This reads one without running it, and refuses it unless it only computes."""

import re
from pathlib import Path

from google.protobuf.message import DecodeError

from vqa_tf.errors import UserError
from vqa_tf.tensorflow_setup import tf

# Every SavedModel has two functions with these, for loaders other than Python's.
_CHECKPOINT_OPS = {"MergeV2Checkpoints", "RestoreV2", "SaveV2", "ShardedFilename"}
_CHECKPOINT_FUNCTION = re.compile(r"__inference__traced_(save|restore)_\d+")


def require_harmless_graph(folder: Path) -> None:
    from tensorflow.core.protobuf import saved_model_pb2  # here, so that TensorFlow is first imported silently

    try:
        (meta_graph,) = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    except DecodeError as error:
        raise ValueError(error) from None
    if unlisted := _unlisted(meta_graph):
        raise UserError(
            f"{folder} holds {', '.join(map(repr, sorted(unlisted)[:5]))}, which could reach outside it, "
            "so it was not run; use the model folder that it was made from."
        )


def _unlisted(meta_graph: tf.compat.v1.MetaGraphDef) -> set[str]:
    listed = set(re.sub("#.*", "", Path(__file__).with_name("graph_ops.txt").read_text()).split())
    objects, functions = meta_graph.object_graph_def, meta_graph.graph_def.library.function
    if not objects.nodes:  # then the outer graph would run, and it calls the checkpoint functions
        return {"a TensorFlow 1 graph"}
    found = {"assets"} if meta_graph.asset_file_def else set()
    found |= {node.op for node in meta_graph.graph_def.node}
    callers = [objects.SerializeToString(), *(node.SerializeToString() for own in functions for node in own.node_def)]
    for function in functions:
        ops, name = {node.op for node in function.node_def}, function.signature.name
        # With `api_implements`, the optimiser may put a function in another's place.
        can_be_idle = _CHECKPOINT_FUNCTION.fullmatch(name) and "api_implements" not in function.attr
        is_idle = can_be_idle and not any(name.encode() in caller for caller in callers)
        found |= ops - _CHECKPOINT_OPS if is_idle else ops
    return found - listed

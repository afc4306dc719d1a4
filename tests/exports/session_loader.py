"""Answers with a SavedModel through TensorFlow's C++ session loader, which TF Serving builds on.

python session_loader.py VERSION_FOLDER PHOTO QUESTION    It imports nothing of vqa-tf or tensorflow-text.
"""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

STRING, STRING_BYTES = 7, 24  # TF_STRING, and the size of a TF_TString


class Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


def answer(folder, photo, question):
    library = ctypes.CDLL(str(next(Path(tf.__file__).parent.glob("libtensorflow_cc*"))))

    def call(name, *arguments, returns=c_void_p):
        function = getattr(library, name)
        function.restype = returns
        result = function(*arguments)
        return c_void_p(result) if returns is c_void_p else result

    def check():
        assert call("TF_GetCode", status, returns=c_int) == 0, call("TF_Message", status, returns=c_char_p)

    def output(tensor):
        name, index = tensor.name.split(":")
        return Output(call("TF_GraphOperationByName", graph, name.encode()), int(index))

    def string_tensor(value):
        tensor = call("TF_AllocateTensor", STRING, byref(c_int64(1)), 1, c_size_t(STRING_BYTES))
        call("TF_StringInit", call("TF_TensorData", tensor))
        call("TF_StringCopy", call("TF_TensorData", tensor), value, c_size_t(len(value)))
        return tensor

    status, graph, tags = call("TF_NewStatus"), call("TF_NewGraph"), (c_char_p * 1)(b"serve")
    session = call(
        "TF_LoadSessionFromSavedModel", call("TF_NewSessionOptions"), None, bytes(folder), tags, 1, graph, None, status
    )
    check()
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    signature = saved.meta_graphs[0].signature_def["serving_default"]
    inputs = (Output * 2)(output(signature.inputs["image_bytes"]), output(signature.inputs["question"]))
    values, result = (c_void_p * 2)(string_tensor(photo), string_tensor(question)), c_void_p()
    call(
        "TF_SessionRun",
        session,
        None,
        inputs,
        values,
        2,
        byref(output(signature.outputs["answers"])),
        byref(result),
        1,
        None,
        0,
        None,
        status,
    )
    check()
    first = call("TF_TensorData", result)
    return ctypes.string_at(call("TF_StringGetDataPointer", first), call("TF_StringGetSize", first, returns=c_size_t))


if __name__ == "__main__":
    print(answer(Path(sys.argv[1]), Path(sys.argv[2]).read_bytes(), sys.argv[3].encode()).decode())
    assert not {"vqa_tf", "tensorflow_text"} & sys.modules.keys()

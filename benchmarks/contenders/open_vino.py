"""OpenVINO on its own files, held to float32: by default it would take bfloat16 where the processor has it."""

import shutil

import numpy as np
import openvino
import openvino.frontend

from benchmarks.job import Array, Contender, Job

# Importing the other frameworks loads their engines. OpenVINO's would otherwise be loaded within the timed part.
_CORE = openvino.Core()
_CORE.get_versions("CPU")
_IR_READER = openvino.frontend.FrontEndManager().load_by_framework("ir")


def prepare(job: Job) -> None:
    shutil.rmtree(job.folder / "openvino-cache", ignore_errors=True)
    for path in {job.onnx_file(), job.onnx_file(one_image=True)}:
        openvino.save_model(_CORE.read_model(path), path.with_suffix(".xml"), compress_to_fp16=False)


def inference(job: Job) -> Contender:
    in_streams = job.setting == "a stream for each thread"
    options = {
        "INFERENCE_PRECISION_HINT": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
        "INFERENCE_NUM_THREADS": str(job.threads),
        "NUM_STREAMS": str(job.threads if in_streams else 1),
        "ENABLE_HYPER_THREADING": "YES",  # or it might use fewer threads than the others
    }
    if job.setting == "cached":
        options["CACHE_DIR"] = str(job.folder / "openvino-cache")
    model = _CORE.compile_model(job.onnx_file(one_image=in_streams).with_suffix(".xml"), "CPU", options)
    data, version = job.array("data"), openvino.__version__.partition("-")[0]
    if not in_streams:
        request = model.create_infer_request()
        request.set_input_tensor(openvino.Tensor(data))
        return Contender(version, request.infer, lambda: {"output": request.get_output_tensor().data})

    requests = [model.create_infer_request() for _ in data]
    for index, each in enumerate(requests):
        each.set_input_tensor(openvino.Tensor(data[index : index + 1]))

    def step() -> None:
        for each in requests:
            each.start_async()
        for each in requests:
            each.wait()

    def results() -> dict[str, Array]:
        return {"output": np.concatenate([each.get_output_tensor().data for each in requests])}

    return Contender(version, step, results)

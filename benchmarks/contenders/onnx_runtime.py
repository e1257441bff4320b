"""ONNX Runtime, with all its optimisations unless the setting says otherwise."""

from functools import partial

import numpy as np
import onnxruntime

from benchmarks.job import Array, Contender, Job, named_outputs

OPTIMISED = "optimised.onnx"


def prepare(job: Job) -> None:
    """Writes the optimised graph, with its packed weights in a file that is mapped."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # it warns that the file suits this processor alone
    options.optimized_model_filepath = str(job.folder / OPTIMISED)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "optimised.data")
    options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
    (job.folder / "optimised.data").unlink(missing_ok=True)
    onnxruntime.InferenceSession(job.onnx_file(), options, providers=["CPUExecutionProvider"])


def inference(job: Job) -> Contender:
    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    is_optimised, one_image = job.setting == "optimised in advance", job.setting == "image by image"
    options.graph_optimization_level = levels.ORT_DISABLE_ALL if is_optimised else levels.ORT_ENABLE_ALL
    options.intra_op_num_threads = 1 if "one thread" in job.setting else job.threads
    path = job.folder / OPTIMISED if is_optimised else job.onnx_file(one_image)
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    inputs = {"data": job.array("data")}
    names = [output.name for output in session.get_outputs()]
    outputs: list[Array] = []

    def step() -> None:
        nonlocal outputs
        outputs = session.run(names, inputs)

    def image_by_image() -> None:
        outputs[:] = [np.concatenate([session.run(names, {"data": image[None]})[0] for image in inputs["data"]])]

    if "bound buffers" in job.setting:
        outputs = [np.zeros_like(each) for each in session.run(names, inputs)]
        binding = session.io_binding()
        binding.bind_cpu_input("data", inputs["data"])  # which keeps the array alive
        for name, output in zip(names, outputs, strict=True):
            binding.bind_ortvalue_output(name, onnxruntime.OrtValue.ortvalue_from_numpy(output))
        bound = partial(session.run_with_iobinding, binding)
        return Contender(onnxruntime.__version__, bound, lambda: named_outputs(outputs))
    return Contender(onnxruntime.__version__, image_by_image if one_image else step, lambda: named_outputs(outputs))

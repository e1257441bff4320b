"""The other frameworks, and the settings at which each is timed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from tools import environments

Command = list[str | Path]


@dataclass(frozen=True)
class Peer:
    title: str
    module: str  # in benchmarks.contenders
    environment: environments.Environment
    settings: tuple[str, ...] = ("",)  # each is timed, and the fastest counts
    converters: tuple[Peer, ...] = ()  # whose `prepare` writes the files that it reads, in order

    def command(self) -> Command:
        return [self.environment.python(), "-m", "benchmarks.worker", self.module]

    def at(self, *settings: str) -> Peer:
        return replace(self, settings=settings)

    def converting(self) -> Peer:
        """The same, with its own `prepare` after the others."""
        return replace(self, converters=(*self.converters, self))


ONNX_WRITER = Peer("ONNX", "onnx_writer", environments.ONNX_RUNTIME)
ONNX_RUNTIME = Peer("ONNX Runtime", "onnx_runtime", environments.ONNX_RUNTIME, converters=(ONNX_WRITER,))
OPENVINO = Peer("OpenVINO", "open_vino", environments.OPENVINO, converters=(ONNX_WRITER,)).converting()
NCNN = Peer("ncnn", "tencent_ncnn", environments.NCNN, converters=(ONNX_WRITER,)).converting()
PYTORCH = Peer("PyTorch", "pytorch", environments.PYTORCH, ("channels-last", "contiguous"))
MXNET = Peer("MXNet", "apache_mxnet", environments.MXNET)
TORCHVISION = Peer("torchvision", "torch_vision", environments.PYTORCH, ("PIL", "v2 with decode_jpeg"))

_DEPLOYED_PYTORCH = PYTORCH.converting().at("fused, memory kept")
FOR_ONE_IMAGE = (ONNX_RUNTIME, OPENVINO, NCNN, _DEPLOYED_PYTORCH, MXNET)
FOR_A_BATCH = (
    ONNX_RUNTIME.at("whole batch", "image by image"),
    OPENVINO.at("whole batch", "a stream for each thread"),
    NCNN,
    _DEPLOYED_PYTORCH,
    MXNET,
)
_ALWAYS_PLAIN = (NCNN.at("Winograd", "no Winograd"), _DEPLOYED_PYTORCH.at("channels-last"), MXNET)
FOR_PLAIN_LOADING = (ONNX_RUNTIME, OPENVINO, *_ALWAYS_PLAIN)
# These two can map what an earlier process has packed for this very processor.
FOR_LOADING = (ONNX_RUNTIME.converting().at("optimised in advance"), OPENVINO.at("cached"), *_ALWAYS_PLAIN)
FOR_TRAINING = (PYTORCH.at("channels-last", "channels-last, memory kept", "contiguous, memory kept"), MXNET)
ONNX_RUNTIME_FOR_CALLS = ONNX_RUNTIME.at("all threads", "one thread", "one thread, bound buffers")

"""What is measured. A new row is one entry here."""

from dataclasses import dataclass, replace
from typing import Literal

from benchmarks import peers
from benchmarks.job import BATCH_SIZE, PHOTOGRAPHS, SIDE
from benchmarks.peers import MXNET, ONNX_RUNTIME, ONNX_RUNTIME_FOR_CALLS, PYTORCH, TORCHVISION, Peer
from benchmarks.programs import JAVA, ONNX_RUNTIME_FROM_JAVA, PYTHON, SCALA, C, Program
from benchmarks.workload import Network, Published, published_models


@dataclass(frozen=True)
class Row:
    title: str
    task: Literal["inference", "loading", "training", "serving", "images"]
    network: Network | Published
    data_shape: tuple[int, ...]
    peers: tuple[Peer | Program, ...]
    ours: tuple[Program, ...] = (PYTHON,)
    steps_per_turn: int | None = None  # by default, as many as make a short turn
    goal: float | None = None  # for the ratio over the fastest peer
    memory_peer: str | None = None  # whose peak memory ours is put beside; by default the fastest's
    time_share: float = 1  # of the seconds for a row's rounds


_IMAGE = (3, 224, 224)
_RESNET18, _RESNET20, _RESNET50 = (("resnet", {"depth": depth}) for depth in (18, 20, 50))


def _inference(name: str, network: Network, batch: int, goal: float) -> Row:
    rivals = peers.FOR_ONE_IMAGE if batch == 1 else peers.FOR_A_BATCH
    title = f"{name} inference, batch {batch}"
    return Row(title, "inference", network, (batch, *_IMAGE), rivals, goal=goal, memory_peer=ONNX_RUNTIME.title)


def _training(name: str, network: Network, shape: tuple[int, ...], goal: float) -> Row:
    title = f"{name} training step, batch {shape[0]}"
    return Row(title, "training", network, shape, peers.FOR_TRAINING, goal=goal, memory_peer=PYTORCH.title)


def _loading(title: str, rivals: tuple[Peer, ...]) -> Row:
    return Row(title, "loading", _RESNET50, (1, *_IMAGE), rivals, goal=1.5, time_share=0.5)


def _published(model: Published) -> Row:
    # Its ONNX file is from our exporter.
    rival = replace(ONNX_RUNTIME_FOR_CALLS, converters=()).at("all threads", "all threads, bound buffers", "one thread")
    title = f"{model.name}, {'x'.join(map(str, model.data_shape[2:]))}"
    return Row(title, "inference", model, model.data_shape, (rival,), goal=1.0, time_share=0.4)


NETWORK_ROWS = {
    "resnet18-inference": _inference("ResNet-18", _RESNET18, 1, goal=1.5),
    "resnet50-inference": _inference("ResNet-50", _RESNET50, 1, goal=1.3),
    "resnet50-inference-16": _inference("ResNet-50", _RESNET50, 16, goal=1.3),
    "mobilenetv2-inference": _inference("MobileNetV2", ("mobilenet", {"version": 2}), 1, goal=1.2),
    "se-resnext50-inference": _inference("SE-ResNeXt-50", ("se_resnext", {"depth": 50}), 1, goal=1.15),
    "resnet20-training": _training("ResNet-20", _RESNET20, (128, 3, 32, 32), goal=2.0),
    "lenet-training": _training("LeNet", ("lenet", {}), (64, 1, 28, 28), goal=1.5),
    "resnet50-training": _training("ResNet-50", _RESNET50, (8, *_IMAGE), goal=1.35),
    "se-resnext152-training": _training("SE-ResNeXt-152", ("se_resnext", {"depth": 152}), (4, *_IMAGE), goal=1.5),
    "resnet50-loading": _loading("ResNet-50, from the file to the first result", peers.FOR_LOADING),
    "resnet50-loading-plain": _loading("ResNet-50 to the first result, peers uncached", peers.FOR_PLAIN_LOADING),
}

PUBLISHED_ROWS = {model.name: _published(model) for model in published_models()}

_OTHER_ROWS = {
    "image-pipeline": Row(
        title="500x375 JPEG files on one core: random resized crop to 224, flip and normalisation",
        task="images",
        network=("none", {}),
        data_shape=(BATCH_SIZE, 3, SIDE, SIDE),
        steps_per_turn=PHOTOGRAPHS // BATCH_SIZE,
        peers=(MXNET.at("prefetch thread", "no prefetch thread"), TORCHVISION),
        ours=(replace(PYTHON, settings=("", "ten times the records")),),
    ),
    "call-python": Row(
        title="The cost of a call from Python: a perceptron of 16, 32 and 4 units",
        task="inference",
        network=("perceptron", {}),
        data_shape=(1, 16),
        steps_per_turn=5000,
        peers=(ONNX_RUNTIME_FOR_CALLS,),
    ),
    "call-java": Row(
        title="The cost of a call from Java: a perceptron of 16, 32 and 4 units",
        task="inference",
        network=("perceptron", {}),
        data_shape=(1, 16),
        steps_per_turn=15000,
        peers=(replace(ONNX_RUNTIME_FROM_JAVA, settings=ONNX_RUNTIME_FOR_CALLS.settings),),
        ours=(replace(JAVA, settings=("arrays", "direct buffer")),),
    ),
    "resnet18-languages": Row(
        title="ResNet-18 inference, batch 1, from each language",
        task="inference",
        network=_RESNET18,
        data_shape=(1, 3, 224, 224),
        steps_per_turn=8,
        peers=(C,),
        ours=(replace(PYTHON, title="mxcore from Python"), JAVA, SCALA),
    ),
    "serving-java": Row(
        title="CIFAR ResNet-20, batch 1, served to 50 threads in Java",
        task="serving",
        network=_RESNET20,
        data_shape=(1, 3, 32, 32),
        steps_per_turn=500,
        peers=(ONNX_RUNTIME_FROM_JAVA,),
        ours=(JAVA,),
    ),
}

ROWS = NETWORK_ROWS | PUBLISHED_ROWS | _OTHER_ROWS

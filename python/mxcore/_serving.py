"""The short way to serve: a model and its predictors."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, overload

from numpy import asarray

from mxcore import _native
from mxcore._closing import Closeable
from mxcore._dtypes import Array, dtype_code, plain_array, to_numpy
from mxcore._encoded_images import ImageSource, is_one, named_images
from mxcore._options import Path, options_of, spell
from mxcore.base import MXNetError
from mxcore.context import Context, _device_name
from mxcore.ndarray.ndarray import NDArray, arrays_by_name, as_tensor, expect_weights
from mxcore.symbol.symbol import Symbol, handle_of


class Prediction(NamedTuple):
    label: int
    name: str  # the label as text, if the model has no class names
    score: float


class Model(Closeable):
    """A graph with a snapshot of its weights. It is immutable, and threads may share it."""

    _handle: _native.Model

    def __init__(self, symbol: Symbol, weights: Mapping[str, NDArray | Array]) -> None:
        """`weights` has the parameters and auxiliary states by name. They are copied; extra ones are passed over."""
        graph = handle_of(symbol, "the model's graph")
        expect_weights(weights, "weights")
        tensors = {name: as_tensor(values, f'the weight "{name}"') for name, values in weights.items()}
        self._handle = _native.model_create(graph, tensors)

    @classmethod
    def load(cls, path: Path, epoch: int | None = None) -> Self:
        """Opens an ONNX file, or a checkpoint by its prefix or either file. Its highest number is the default."""
        return cls._adopt(_native.model_load(path, options_of({"epoch": epoch})))

    @classmethod
    def _adopt(cls, handle: _native.Model) -> Self:
        model = cls.__new__(cls)
        model._handle = handle
        return model

    def save(
        self, path: Path, epoch: int = 0, *, input_shapes: Mapping[str, Sequence[int | None]] | None = None
    ) -> None:
        """Writes PATH-symbol.json and PATH-NNNN.params, which MXNet 1.9.1 also opens; or ONNX, to a path in ".onnx".

        In ONNX the inputs' extents stay free where the graph allows. `input_shapes` fixes all but those that are None.
        """
        shapes = "; ".join(f"{name}={spell(tuple(shape))}" for name, shape in (input_shapes or {}).items())
        _native.model_save(self._handle, path, options_of({"epoch": epoch, "input_shapes": shapes}))

    def to_bytes(self) -> bytes:
        """The whole model, with any preprocessing and class names, for `from_bytes` here, in C or on the JVM."""
        return _native.model_to_bytes(self._handle)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Reads what `to_bytes` gave, or the contents of an ONNX file."""
        return cls._adopt(_native.model_from_bytes(data))

    @property
    def symbol(self) -> Symbol:
        return Symbol(_native.model_symbol(self._handle))

    @property
    def input_names(self) -> list[str]:
        """The inputs that prediction needs. Labels are not among them."""
        return _native.model_inputs(self._handle)

    @property
    def output_names(self) -> list[str]:
        return self.symbol.list_outputs()

    def weights(self) -> dict[str, NDArray]:
        """Copies of the parameters and the auxiliary states."""
        return arrays_by_name(_native.model_weights(self._handle))

    @property
    def preprocessing(self) -> dict[str, str]:
        """How an encoded image becomes the input: the options that differ from their defaults. It may be empty."""
        words = _native.model_preprocessing(self._handle)
        return dict(zip(words[::2], words[1::2], strict=True))

    @property
    def class_names(self) -> list[str]:
        return _native.model_class_names(self._handle)

    def with_preprocessing(self, *, mean_img: Path | None = None, **options: object) -> Self:
        """A model with the same weights, and with these options in place of any that this one has.

        They are `data_shape`, and any other of ImageRecordIter's that shapes a sample and draws nothing at random.
        """
        words: dict[str, str | bytes] = {**options_of(options)}
        if mean_img is not None:
            words["mean_img"] = os.fsencode(mean_img)
        return self._adopt(_native.model_with_preprocessing(self._handle, words))

    def with_class_names(self, names: Iterable[str]) -> Self:
        """A model with the same weights, and with a name for each class."""
        if isinstance(names, str):
            raise TypeError("names must be a list with a string for each class, not one string")
        return self._adopt(_native.model_with_class_names(self._handle, list(names)))

    def as_detector(self, **options: object) -> Self:
        """The detector of an SSD that was saved with its training graph, as SageMaker saves one. It needs no label.

        Its output has rows (class, score, left, top, right, bottom), of which those of class -1 are no detection.
        `options` are those of MultiBoxDetection, such as `threshold`, `nms_threshold`, `nms_topk` and `force_suppress`.
        """
        return self._adopt(_native.model_as_detector(self._handle, options_of(options)))

    def preprocess(self, images: ImageSource | Iterable[ImageSource]) -> Array:
        """The input [images, channels, height, width] for one or more images, given as to `Predictor.classify`."""
        named, order = named_images(images)
        batch = to_numpy(_native.model_preprocess(self._handle, named))
        return batch if len(order) == len(named) else batch[order]

    def predictor(
        self,
        *,
        threads: int | None = None,
        device: Context | str | None = None,
        seed: int | None = None,
        **options: object,
    ) -> Predictor:
        """A new predictor, which is cheap: give each thread its own. `seed` is for graphs that draw at inference.

        Other keywords are the core's options, such as `precision`, `tf32`, `cudnn_tune` and `max_pixels`.
        """
        spelt = options_of({**options, "threads": threads, "device": _device_name(device), "seed": seed})
        return Predictor(_native.predictor_create(self._handle, spelt), self.class_names)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)


class Predictor(Closeable):
    """Runs a model on inputs of any shapes that fit it. Made by `Model.predictor`, for one thread at a time."""

    _handle: _native.Predictor

    def __init__(self, handle: _native.Predictor, class_names: Sequence[str]) -> None:
        self._handle = handle
        self._class_names = class_names

    def run(self, array: object = None, /, **inputs: object) -> list[Array]:
        """The outputs, as new NumPy arrays. Inputs go by name, or without one if the model has only one.

        They are converted to the dtype that the model reads. A row-major array of that dtype is not copied.
        """
        if array is not None:
            inputs[""] = array
        # The native module takes and gives plain arrays by itself, and raises BufferError for the others.
        try:
            outputs = _native.predictor_run(self._handle, inputs)
        except BufferError:
            readable = {name: _readable(name, values) for name, values in inputs.items()}
            outputs = _native.predictor_run(self._handle, readable)
        try:
            return [asarray(memoryview(tensor)) for _, tensor in outputs]
        except BufferError:
            return [to_numpy(tensor) for _, tensor in outputs]

    @overload
    def classify(self, images: ImageSource, /, top: int = 5) -> list[Prediction]: ...  # type: ignore[overload-overlap]
    @overload
    def classify(self, images: Iterable[ImageSource], /, top: int = 5) -> list[list[Prediction]]: ...
    def classify(self, images: object, /, top: int = 5) -> list[Prediction] | list[list[Prediction]]:
        """The likeliest classes of an image, best first; or for a list of images, a list of those.

        An image is a JPEG, PNG, WebP or BMP file: its path, its bytes, or an open binary file, which is read to its
        end. The model must carry its preprocessing.
        """
        named, order = named_images(images)
        labels, scores = (
            to_numpy(each).tolist() for each in _native.predictor_classify_batch(self._handle, named, top)
        )
        answers = [list(map(self._prediction, labels[row], scores[row])) for row in order]
        return answers[0] if is_one(images) else answers

    def _prediction(self, label: int, score: float) -> Prediction:
        return Prediction(label, self._class_names[label] if label < len(self._class_names) else str(label), score)

    def explain(self, **inputs: Sequence[int] | NDArray | Array) -> str:
        """The steps that would run, with their kernels. Each input is given as an array or as a shape."""
        types = [
            (name, _native.UNKNOWN, tuple(each))
            if isinstance(each, Sequence)
            else (name, dtype_code(each.dtype), each.shape)
            for name, each in inputs.items()
        ]
        return _native.predictor_explain(self._handle, types)[0]


def _readable(name: str, values: object) -> object:
    if isinstance(values, NDArray):
        return values._handle
    what = f'the input "{name}"' if name else "the input"
    if isinstance(values, str | os.PathLike):
        raise MXNetError(f"{what} is text or a path, expected an array; for a picture's file, call classify")
    if isinstance(values, Mapping):
        raise MXNetError(f"{what} is a dict, expected an array; give inputs by name, as in run(**inputs)")
    return plain_array(values, what)

"""Everything that writes files. Each can save three versions into a folder, and read what a user would find there."""

import contextlib
import ctypes
import io
import os
from pathlib import Path

import numpy as np

import mxcore as mx
from mxcore import _cli, _native

LIBRARIES = Path(os.environ["MXCORE_BUILD"], "tests/saving")
VERSIONS = range(3)


class Writer:
    is_first_save = False  # whether the folder starts empty, rather than with version 0
    is_killed_twice = True

    def __init__(self, scratch):
        self.scratch = scratch

    def save(self, folder, version):
        raise NotImplementedError

    def read(self, folder):
        """A list of things, each of which must be of one version."""
        raise NotImplementedError


def network(variant=0, width=2):
    """Variants have the same weights, so nothing but a test would notice the wrong graph."""
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=width, no_bias=True, name="fc")
    net = mx.sym.Activation(net, act_type=("tanh", "relu", "sigmoid")[variant], name="act")
    return mx.sym.SoftmaxOutput(net, name="softmax")


def model(version, width=2):
    return mx.Model(network(version, width), {"fc_weight": mx.nd.full((width, 3), version)})


def samples():
    return mx.io.NDArrayIter(np.eye(4, 3, dtype=np.float32), np.arange(4) % 2, batch_size=1)


def values(arrays):
    return {name: array.asnumpy().tolist() for name, array in arrays.items()}


class TrainerOverOneNumber(Writer):
    def __init__(self, scratch):
        super().__init__(scratch)
        self.runs = [self.trained(version + 1) for version in VERSIONS]
        self.reader = self.trained(0)

    @staticmethod
    def trained(steps):
        data = samples()
        trainer = mx.Trainer(network(), data, "adam", threads=1, seed=1)
        trainer._plan_checkpoints(keep=1)
        for _ in range(steps):
            trainer.step(next(data))
        return trainer, data

    def number(self, version):
        return 1

    def save(self, folder, version):
        trainer, data = self.runs[version]
        trainer.save(folder / "net", self.number(version), data)

    def read(self, folder):
        trainer, data = self.reader
        number = trainer.resume(folder / "net", data)
        return [number and (number, trainer.steps, trainer.optimizer.num_update, values(trainer.model().weights()))]


class TrainerFirst(TrainerOverOneNumber):
    is_first_save = True


class TrainerKeepingOne(TrainerOverOneNumber):
    def number(self, version):
        return version + 1


class ModuleOverOneNumber(Writer):
    def __init__(self, scratch):
        super().__init__(scratch)
        self.modules = [mx.mod.Module(network(version), threads=1) for version in VERSIONS]
        for version, module in enumerate(self.modules):
            module.fit(samples(), optimizer="adam", num_epoch=version + 1)

    def number(self, version):
        return 1

    def save(self, folder, version):
        self.modules[version].save_checkpoint(folder / "net", self.number(version), save_optimizer_states=True)

    def read(self, folder):
        number = max((int(path.stem[-4:]) for path in folder.glob("*.params")), default=None)
        if number is None:
            return [None]
        symbol, weights, _ = mx.model.load_checkpoint(folder / "net", number)
        optimizer = _native.optimizer_create("adam", None)
        _native.optimizer_load_state(optimizer, folder / f"net-{number:04d}.states")
        return [(symbol.tojson(), values(weights), _native.optimizer_updates(optimizer))]


class ModuleFirst(ModuleOverOneNumber):
    is_first_save = True


class ModuleUnderNextNumber(ModuleOverOneNumber):
    def number(self, version):
        return version + 1


class ModelOverAnother(Writer):
    name = "net"

    def save(self, folder, version):
        model(version).save(folder / self.name)

    def read(self, folder):
        return [mx.Model.load(folder / self.name).to_bytes()]


class Onnx(ModelOverAnother):
    name = "net.onnx"


class OnnxWithExternalData(Onnx):
    def __init__(self, scratch):
        super().__init__(scratch)
        self.split = ctypes.CDLL(LIBRARIES / "libonnx_splitter.so").split_onnx
        for version in VERSIONS:
            model(version, width=400).save(scratch / f"{version}.onnx")

    def save(self, folder, version):
        if fault := self.split(
            bytes(self.scratch / f"{version}.onnx"), bytes(folder / self.name), ctypes.c_uint64(2000)
        ):
            raise mx.MXNetError(f"fault {fault} under {folder}")

    def read(self, folder):
        assert (folder / "net.onnx.data").exists()
        return super().read(folder)


class Arrays(Writer):
    name = "arrays.nd"

    def save(self, folder, version):
        mx.nd.save(folder / self.name, {"a": mx.nd.full((2,), version), "b": mx.nd.full((3,), version)})

    def read(self, folder):
        return [values(mx.nd.load(folder / self.name))]


class Safetensors(Arrays):
    name = "arrays.safetensors"


def indexed_records(stem):
    records = mx.recordio.MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "r")
    return {key: records.read_idx(key) for key in records.keys}


class Records(Writer):
    """All versions have the same offsets, so any index would seem to fit."""

    def save(self, folder, version):
        with mx.recordio.MXIndexedRecordIO(folder / "a.idx", folder / "a.rec", "w") as records:
            for key in range(3):
                records.write_idx((key + version) % 3, bytes([version, key]))

    def read(self, folder):
        return [indexed_records(folder / "a") if (folder / "a.rec").exists() else None]


class RecordsFirst(Records):
    is_first_save = True


def command(*words):
    with contextlib.redirect_stderr(io.StringIO()) as remarks:
        if _cli.main(list(map(str, words))) != 0:
            raise mx.MXNetError(remarks.getvalue())


class Pack(Writer):
    flags, stems = (), ("a",)

    def __init__(self, scratch):
        super().__init__(scratch)
        for version in VERSIONS:
            for number in range(4):
                path = scratch / f"{version}/class {number % 2} of {version}/{number}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(mx.image.imencode(np.full((2, 2, 3), 4 * version + number, np.uint8), ".png"))

    def save(self, folder, version):
        flags = ("--overwrite", "--seed", version, "--num-thread", 1, *self.flags)
        command("pack", self.scratch / str(version), folder / "a", *flags)

    def read(self, folder):
        return [self.read_part(folder / stem) for stem in self.stems]

    @staticmethod
    def read_part(stem):
        files = {"path_imgrec": f"{stem}.rec", "path_imgidx": f"{stem}.idx"}
        with mx.io.ImageRecordIter(**files, data_shape=(3, 2, 2), batch_size=1) as data:
            return indexed_records(stem), data.class_names


class PackInParts(Pack):
    flags, stems = ("--val-ratio", 0.5), ("a_train", "a_val")
    is_killed_twice = False  # It would only repeat Pack's, many times over.


class PackList(Pack):
    flags = ("--list",)

    @staticmethod
    def read_part(stem):
        return Path(f"{stem}.lst").read_text(), _native.class_names_load(f"{stem}.classes")


class MeanImage(Pack):
    is_first_save = True

    def __init__(self, scratch):
        super().__init__(scratch)
        super().save(scratch, 0)

    def save(self, folder, version):
        files = {"path_imgrec": self.scratch / "a.rec", "mean_img": folder / "mean.nd"}
        mx.io.ImageRecordIter(**files, data_shape=(3, 2, 2), batch_size=4, preprocess_threads=1).close()

    def read(self, folder):
        return [values(mx.nd.load(folder / "mean.nd")) if (folder / "mean.nd").exists() else None]


def _kinds_of(kind):
    return [each for child in kind.__subclasses__() for each in (child, *_kinds_of(child))]


WRITERS = {kind.__name__: kind for kind in _kinds_of(Writer)}

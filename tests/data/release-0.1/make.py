"""How version 0.1.0 wrote the files in this folder. They stand for users' files, so they are never written again.

    ./dev run python tests/data/release-0.1/make.py FOLDER

model.ser is what Java's ObjectOutputStream wrote for Model.fromBytes of model.bytes.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import mxcore as mx

sys.path.insert(0, os.fspath(Path(__file__).resolve().parents[3]))
from tests.saving import released


def pack(folder: Path) -> None:
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as pictures:
        for number in range(18):
            pixels = random.integers(0, 150, (8, 8, 3), np.uint8)
            pixels[..., number % 3] += 100
            path = Path(pictures, released.CLASS_NAMES[number % 3], f"{number}.png")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(mx.image.imencode(pixels, ".png"))
        subprocess.run([sys.executable, "-m", "mxcore", "pack", pictures, folder / "pictures"], check=True)


def main(folder: Path) -> None:
    pack(folder)
    expected = released.records(folder)
    for name, start in released.RUNS.items():
        trainer, data = start(folder, 5, 1)
        released.train(trainer, data, released.STEPS)
        trainer.save(folder / name, released.NUMBER, data)
        if name == "pictures":
            (folder / "model.bytes").write_bytes(trainer.model().to_bytes())
            expected["scores"] = released.scores(trainer.model(), folder)
        expected |= {f"{name}/{key}": value for key, value in released.go_on(trainer, data).items()}

    module = released.bound(mx.mod.Module(released.network(dropout=0)))
    module.init_params(mx.init.Xavier())
    released.update(module)
    module.save_checkpoint(folder / "module", released.NUMBER, save_optimizer_states=True)
    expected |= {f"module/{key}": value for key, value in released.update(module).items()}
    np.savez_compressed(folder / "expected.npz", allow_pickle=False, **expected)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""The training programs whose files are in tests/data/release-0.1. A change here would be one in users' programs."""

import numpy as np

import mxcore as mx

CLASS_NAMES = ["chien égaré", "red, or so", "绿"]
NUMBER, STEPS, FURTHER_STEPS = 2, 7, 6  # Both runs of steps cross the end of an epoch.


def network(dropout=0.3):
    """Smooth everywhere, so that another order of rounding stays a small difference."""
    net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=4, no_bias=True, name="conv")
    net = mx.sym.tanh(mx.sym.BatchNorm(net, fix_gamma=False, name="bn"), name="tanh")
    net = mx.sym.Dropout(net, dropout, name="drop")
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=3, name="fc"), name="softmax")


def pictures(folder, threads):
    """The augmentation and the normalisation are exact in float32."""
    return mx.io.ImageRecordIter(
        path_imgrec=folder / "pictures.rec",
        path_imgidx=folder / "pictures.idx",
        data_shape=(3, 6, 6),
        batch_size=4,
        preprocess_threads=threads,
        shuffle=True,
        seed=3,
        rand_crop=True,
        rand_mirror=True,
        mean_r=120,
        mean_g=110,
        mean_b=100,
        std_r=64,
        std_g=64,
        std_b=128,
    )


def arrays(**options):
    samples = (np.arange(18 * 108) * 37 % 101 - 50).astype(np.float32).reshape(18, 3, 6, 6) / 32
    return mx.io.NDArrayIter(samples, np.arange(18) % 3, batch_size=4, **options)


def on_pictures(folder, seed, threads):
    data = pictures(folder, threads)
    return mx.Trainer(network(), data, mx.optimizer.Adam(learning_rate=0.01), seed=seed, threads=threads), data


def on_two_devices(folder, seed, threads):
    data = arrays(shuffle=True, seed=3)
    schedule = mx.lr_scheduler.FactorScheduler(step=4, factor=0.5)
    optimizer = mx.optimizer.SGD(learning_rate=0.1, momentum=0.9, lr_scheduler=schedule)
    return mx.Trainer(network(), data, optimizer, seed=seed, threads=threads, device=[mx.cpu(0), mx.cpu(1)]), data


def in_float16(folder, seed, threads):
    data = arrays()
    optimizer = mx.optimizer.SGD(learning_rate=0.1, momentum=0.9)
    return mx.Trainer(network(), data, optimizer, seed=seed, threads=threads, precision="float16"), data


RUNS = {"pictures": on_pictures, "devices": on_two_devices, "float16": in_float16}


def train(trainer, data, steps):
    """The samples and the labels that it took."""
    taken = []
    while len(taken) < steps:
        if (batch := next(data, None)) is None:
            data.reset()
            continue
        trainer.step(batch)
        taken.append((batch.data[0].asnumpy(), batch.label[0].asnumpy()))
    return [np.stack(each) for each in zip(*taken, strict=True)]


def go_on(trainer, data):
    """All that a run shows from here on. Only what is "trained" depends on rounding."""
    shown = {f"stored/{name}": each.asnumpy() for name, each in trainer.model().weights().items()}
    shown["counts"] = np.array([trainer.steps, trainer.optimizer.num_update, trainer.loss_scale])
    shown["samples"], shown["labels"] = train(trainer, data, FURTHER_STEPS)
    return shown | {f"trained/{name}": each.asnumpy() for name, each in trainer.model().weights().items()}


def bound(module):
    module.bind(arrays().provide_data, arrays().provide_label)
    return module


def update(module):
    """The parameters after one more epoch."""
    if not module.optimizer_initialized:
        module.init_optimizer(optimizer="adam", optimizer_params={"learning_rate": 0.01})
    for batch in arrays():
        module.forward_backward(batch)
        module.update()
    return {name: each.asnumpy() for name, each in module.get_params()[0].items()}


def records(folder):
    reader = mx.recordio.MXIndexedRecordIO(folder / "pictures.idx", folder / "pictures.rec", "r")
    headers, pixels = zip(*(mx.recordio.unpack_img(reader.read_idx(key)) for key in reader.keys), strict=True)
    facts = [(key, header.id, header.label) for key, header in zip(reader.keys, headers, strict=True)]
    return {"records/facts": np.array(facts), "records/pixels": np.stack(pixels)}


def scores(model, folder):
    encoded = [mx.image.imencode(pixels, ".png") for pixels in records(folder)["records/pixels"]]
    return model.predictor().run(model.preprocess(encoded))[0]

"""djl#49: the C library's locale, which Python programs and every JVM set, changes no result and no file."""

import struct

PROGRAM = """
    import ctypes, json, locale, pathlib
    locale.setlocale(locale.LC_NUMERIC, sys.argv[1])
    number = ctypes.create_string_buffer(20)
    ctypes.CDLL(None).snprintf(number, 20, b"%'.1f", ctypes.c_double(1234.5))
    print(number.value.decode(), end="", file=sys.stderr)

    folder = pathlib.Path(f"in {sys.argv[1]}")
    folder.mkdir()
    (folder / "rows.csv").write_text("0.5,1.25e-1,1234.75\\n" * 4)
    print(mx.io.CSVIter(folder / "rows.csv", (3,), batch_size=4).next().data[0].asnumpy().tolist())
    (folder / "pictures.lst").write_text("1234\\t0.5\\ta.png\\n")
    print(memoryview(mx._native.image_list_load(folder / "pictures.lst")[2]).tolist())

    weight = mx.sym.var("fc_weight", lr_mult=0.5, init=mx.init.Uniform(0.25))
    net = mx.sym.LeakyReLU(mx.sym.BatchNorm(mx.sym.var("data") * 1.5, eps=0.125), slope=0.375)
    net = mx.sym.FullyConnected(net, weight, num_hidden=1234, name="fc")
    data = mx.io.NDArrayIter(np.float32(np.arange(96).reshape(8, 3, 2, 2) / 7), np.arange(8), batch_size=4)
    optimizer = mx.optimizer.SGD(learning_rate=0.015, momentum=0.5)
    trainer = mx.Trainer(mx.sym.SoftmaxOutput(net, name="softmax"), data, optimizer, threads=1)
    print(trainer.fit(data, epochs=1, metrics=["ce"], checkpoint=folder / "net", progress=False))

    trainer.model().with_preprocessing(data_shape=(3, 2, 2), scale=0.125, mean_r=1.5).save(folder / "served")
    model = mx.Model.load(folder / "served")
    model.save(folder / "net.onnx")
    with mx.Profiler() as profiler:
        print(model.preprocessing, model.predictor().classify(mx.image.imencode(np.ones((2, 2, 3), np.uint8), ".png")))
    print(mx.Model.load(folder / "net.onnx").predictor().run(np.ones((1, 3, 2, 2)))[0].tolist())
    profiler.save_trace("trace.json")
    assert json.loads(pathlib.Path("trace.json").read_text())
"""


def write_comma_locale(folder):
    """LC_NUMERIC as glibc's localedef writes it, since a machine may have no such locale or the sources of one."""
    point, separator, grouping, code_set = b",", b".", b"\3\3", b"ANSI_X3.4-1968"
    items = [each.ljust(16, b"\0") for each in (point, separator, grouping, point, separator, code_set)]
    folder.mkdir(parents=True)
    (folder / "LC_NUMERIC").write_bytes(struct.pack("<8I", 0x20031114, 6, *range(32, 128, 16)) + b"".join(items))


def test_a_decimal_comma_changes_no_result_and_no_file(run_python, tmp_path, monkeypatch):
    write_comma_locale(tmp_path / "locales/comma")
    monkeypatch.setenv("LOCPATH", str(tmp_path / "locales"))
    plain, comma = (run_python(PROGRAM, name) for name in ("C", "comma"))
    assert (plain.stderr, comma.stderr) == ("1234.5", "1.234,5")
    assert plain.stdout.startswith("[[0.5, 0.125, 1234.75]")
    assert comma.stdout == plain.stdout
    files = [{path.name: path.read_bytes() for path in (tmp_path / f"in {name}").iterdir()} for name in ("C", "comma")]
    assert {"net-symbol.json", "net-0001.states", "net.onnx"} < files[0].keys()
    assert files[1] == files[0]

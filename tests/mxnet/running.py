"""Runs a graph on seeded values. `mx` is either mxnet or mxcore, here and in the modules beside this one."""

import zlib

import numpy as np


def generator(name):
    """RandomState's stream is the same in every version of NumPy, so inputs need not be stored."""
    return np.random.RandomState(zlib.crc32(name.encode()))


def usual_values(name, shape):
    """Values of a sensible size for a variable of that name."""
    random = generator(name)
    if name.endswith(("gamma", "moving_var")):
        return random.uniform(0.5, 1.5, shape)
    if name.endswith("weight"):
        return random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
    if name.endswith(("bias", "beta", "moving_mean")):
        return random.normal(0, 0.2, shape)
    return random.normal(0, 1, shape)


def complete(symbol, given):
    """`given` with seeded values for the other variables, of the shapes and types that the library infers."""
    argument_shapes, _, state_shapes = symbol.infer_shape(**{name: array.shape for name, array in given.items()})
    argument_types, _, state_types = symbol.infer_type(**{name: array.dtype for name, array in given.items()})
    names = symbol.list_arguments() + symbol.list_auxiliary_states()
    return {
        name: given[name] if name in given else usual_values(name, shape).astype(dtype)
        for name, shape, dtype in zip(names, argument_shapes + state_shapes, argument_types + state_types, strict=True)
    }


def to_library(mx, array):
    return mx.nd.array(array, dtype=array.dtype)


def run_graph(mx, symbol, given, *, training, differentiate):
    """The outputs, and after a backward pass the gradients of floating-point arguments and the auxiliary states."""
    values = complete(symbol, given)
    arguments = {name: to_library(mx, values[name]) for name in symbol.list_arguments()}
    states = {name: to_library(mx, values[name]) for name in symbol.list_auxiliary_states()}
    sources = [name for name in arguments if differentiate and values[name].dtype.kind == "f"]
    gradients = {name: to_library(mx, np.zeros_like(values[name])) for name in sources}
    requests = {name: "write" if name in gradients else "null" for name in arguments}
    executor = symbol.bind(mx.current_context(), arguments, args_grad=gradients, grad_req=requests, aux_states=states)

    outputs = [output.asnumpy() for output in executor.forward(is_train=training)]
    results = dict(zip(symbol.list_outputs(), outputs, strict=True))
    if gradients:
        incoming = [usual_values(f"into {name}", array.shape).astype(array.dtype) for name, array in results.items()]
        executor.backward([to_library(mx, array) for array in incoming])
        results |= {f"gradient of {name}": array.asnumpy() for name, array in gradients.items()}
        results |= {name: array.asnumpy() for name, array in states.items()}
    return results

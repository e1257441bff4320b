"""Symbol, and making a node from an operator."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from mxcore import _native
from mxcore._arithmetic import Inputs, Operation
from mxcore._dtypes import DTypeLike, dtype_name
from mxcore._methods import OperatorMethods
from mxcore._operands import ordered_operands, take_operands
from mxcore._options import Int, Path
from mxcore._printable import printable
from mxcore._refusal import refuse_given
from mxcore.attribute import _in_scope, _stored, _with_both_spellings
from mxcore.base import MXNetError
from mxcore.context import Context
from mxcore.executor import Arrays, Executor, Requests, named_arrays, named_requests, zeros_by_storage
from mxcore.name import _node_name
from mxcore.ndarray.ndarray import NDArray
from mxcore.symbol._inference import Shapes, by_name, infer_dtypes, infer_shapes, partial_type

__all__ = ["Symbol"]


class Symbol(OperatorMethods):
    """Some outputs of a graph, with everything that they depend on. Make one with `mx.sym.var` and the operators."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, handle: _native.Symbol) -> None:
        if not isinstance(handle, _native.Symbol):
            raise TypeError("a Symbol is made by mx.sym.var, mx.sym.load and the operators")
        self._handle = handle

    @property
    def name(self) -> str | None:
        """None for a group of several nodes."""
        return next(iter(_native.symbol_name(self._handle)), None)

    def list_arguments(self) -> list[str]:
        return _native.symbol_arguments(self._handle)

    def list_auxiliary_states(self) -> list[str]:
        return _native.symbol_auxiliary_states(self._handle)

    def list_inputs(self) -> list[str]:
        """The arguments and the auxiliary states, in the graph's order."""
        return [name for name, _, _ in _native.symbol_infer(self._handle, None)[0]]

    def list_outputs(self) -> list[str]:
        return _native.symbol_outputs(self._handle)

    def attr(self, key: str) -> str | None:
        return self.list_attr().get(key)

    def list_attr(self) -> dict[str, str]:
        """The attributes of this node."""
        words = _native.symbol_attributes(self._handle)
        return _with_both_spellings(dict(zip(words[::2], words[1::2], strict=True)))

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """The attributes of every node that has any, by the node's name."""
        result: dict[str, dict[str, str]] = {}
        for node in self.get_internals():
            if attributes := node.list_attr():
                result.setdefault(node.name or "", {}).update(attributes)
        return result

    def _set_attr(self, **attributes: object) -> None:
        """Nodes are immutable, so the symbols already made from this one do not see the change."""
        self._handle = _native.symbol_with_attributes(self._handle, _stored(attributes))

    def get_internals(self) -> Symbol:
        """A group of every output of every node, such as `internals["fc1_output"]`."""
        return Symbol(_native.symbol_internals(self._handle))

    def get_children(self) -> Symbol | None:
        """A group of the node's inputs, or None for a variable."""
        children = Symbol(_native.symbol_children(self._handle))
        return children if len(children) > 0 else None

    def __len__(self) -> int:
        return len(self.list_outputs())

    def __iter__(self) -> Iterator[Symbol]:
        return (Symbol(_native.symbol_output(self._handle, index)) for index in range(len(self)))

    def __getitem__(self, index: Int | str | slice) -> Symbol:
        if isinstance(index, int) and 0 <= index < 2**63:
            # Without listing every output, which would make a loop over a wide symbol quadratic.
            with suppress(MXNetError):
                return Symbol(_native.symbol_output(self._handle, int(index)))
        names = self.list_outputs()
        if isinstance(index, slice):
            outputs = [_native.symbol_output(self._handle, each) for each in range(len(names))[index]]
            return Symbol(_native.symbol_group(outputs))
        if isinstance(index, str):
            if names.count(index) != 1:
                hint = f'; did you mean "{index}_output"?' if f"{index}_output" in names else ""
                raise ValueError(f'the symbol has {names.count(index) or "no"} outputs named "{index}"{hint}')
            index = names.index(index)
        if not -len(names) <= index < len(names):
            raise IndexError(f"the symbol has {len(names)} outputs, so none has the index {index}")
        return Symbol(_native.symbol_output(self._handle, int(index) % len(names)))

    def __call__(self, *args: Symbol, name: str | None = None, **kwargs: Symbol) -> Symbol:
        """A copy in which symbols stand for some variables: `head(data=features)`. `name` renames its last node."""
        replacements = by_name(self._handle, args, kwargs)
        handles = [handle_of(symbol, f'the replacement of "{key}"') for key, symbol in replacements.items()]
        template = self._handle
        if name is not None and self.name is not None:
            graph = json.loads(self.tojson())
            graph["nodes"][graph["heads"][0][0]]["name"] = name
            template = _native.symbol_from_json(json.dumps(graph))
        return Symbol(_native.symbol_substitute(template, list(replacements), handles))

    def infer_shape(self, *args: Sequence[Int] | None, **kwargs: Sequence[Int] | None) -> tuple[Any, Any, Any]:
        """Lists of the shapes of the arguments, the outputs and the auxiliary states, from those of some arguments.

        If these do not decide them all, it warns and returns three Nones.
        """
        return infer_shapes(self._handle, by_name(self._handle, args, kwargs), partial=False) or (None, None, None)

    def infer_shape_partial(self, *args: Sequence[Int] | None, **kwargs: Sequence[Int] | None) -> Shapes:
        """As much of `infer_shape` as can be known: an unknown extent is 0, and an unknown shape is ()."""
        return infer_shapes(self._handle, by_name(self._handle, args, kwargs), partial=True) or ([], [], [])

    def infer_type(self, *args: DTypeLike | None, **kwargs: DTypeLike | None) -> tuple[list[Any], list[Any], list[Any]]:
        """The dtypes of the arguments, the outputs and the auxiliary states. One that nothing decides is float32."""
        return infer_dtypes(self._handle, by_name(self._handle, args, kwargs))

    infer_type_partial = infer_type

    def tojson(self, remove_amp_cast: bool = True) -> str:
        return _native.symbol_to_json(self._handle)[0]

    def save(self, fname: Path, remove_amp_cast: bool = True) -> None:
        """Writes JSON that MXNet 1.9.1 also opens. The file appears whole or not at all."""
        _native.symbol_save(self._handle, fname)

    def simple_bind(
        self,
        ctx: Context | None,
        grad_req: Requests = "write",
        type_dict: Mapping[str, DTypeLike] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        group2ctx: None = None,
        shared_arg_names: Sequence[str] | None = None,
        shared_exec: Executor | None = None,
        shared_buffer: None = None,
        *,
        options: Mapping[str, object] | None = None,
        **kwargs: Sequence[Int],
    ) -> Executor:
        """An executor with arrays of zeros for every variable, from the shapes of the inputs.

        A shape for a name that the graph lacks, such as the label of a head that was cut off, is passed over.
        The arguments in `shared_arg_names`, and the auxiliary states, use the arrays of `shared_exec`.
        `options` are the core's, such as {"precision": "bfloat16", "cudnn_tune": "fastest"}.
        """
        refuse_given(group2ctx=group2ctx, shared_buffer=shared_buffer)
        dtypes, variables = type_dict or {}, {*self.list_arguments(), *self.list_auxiliary_states()}
        # If no name is known, that is the mistake to report.
        kwargs = {name: shape for name, shape in kwargs.items() if name in variables} or kwargs
        types = [partial_type(name, kwargs.get(name), dtypes.get(name)) for name in {**kwargs, **dtypes}]
        shared = {}
        if shared_exec is not None:
            shared = {name: shared_exec.arg_dict[name] for name in shared_arg_names or ()}
            shared |= {name: shared_exec.aux_dict[name] for name in self.list_auxiliary_states()}
        if stype_dict:
            shared = zeros_by_storage(stype_dict, _native.symbol_infer(self._handle, types)[0], ctx) | shared
        requests = named_requests(grad_req, self.list_arguments())
        return Executor(self, ctx, values=shared, types=types, requests=requests, options=options)

    def bind(
        self,
        ctx: Context | None,
        args: Arrays,
        args_grad: Arrays | None = None,
        grad_req: Requests = "write",
        aux_states: Arrays | None = None,
        group2ctx: None = None,
        shared_exec: Executor | None = None,
        *,
        options: Mapping[str, object] | None = None,
    ) -> Executor:
        """An executor on the caller's own arrays, by name or in order. Only those in `args_grad` get gradients."""
        refuse_given(group2ctx=group2ctx)
        names, state_names = self.list_arguments(), self.list_auxiliary_states()
        values = named_arrays("args", args, names) | named_arrays("aux_states", aux_states or {}, state_names)
        if missing := [name for name in (*names, *state_names) if name not in values]:
            raise MXNetError(f"bind was given no array for {', '.join(missing)}")
        gradients = named_arrays("args_grad", args_grad or {}, names)
        requests = {name: word for name, word in named_requests(grad_req, names).items() if name in gradients}
        gradients = {name: gradients[name] for name in requests}
        return Executor(self, ctx, values=values, requests=requests, gradients=gradients, options=options)

    def eval(self, ctx: Context | None = None, **kwargs: NDArray) -> list[NDArray]:
        """The outputs of one pass for inference, given an array for every argument."""
        return self.bind(ctx, kwargs).forward()

    def reshape(self, shape: Sequence[Int] | None = None, reverse: bool | None = None, **kwargs: Any) -> Symbol:
        """The Reshape operator."""
        return self._operate("Reshape", "reshape", {"data": self}, {"shape": shape, "reverse": reverse}, kwargs)

    def astype(self, dtype: DTypeLike, **kwargs: Any) -> Symbol:
        """The Cast operator."""
        return self._operate("Cast", "cast", {"data": self}, {"dtype": dtype_name(dtype)}, kwargs)

    def _operate(
        self, op: str, hint: str, inputs: Inputs, attributes: dict[str, Any], extra: dict[str, Any] | None = None
    ) -> Symbol:
        extra = extra or {}
        return apply_operator(op, hint, inputs, attributes, extra.pop("name", None), extra.pop("attr", None), extra)

    def _with_peer(self, operation: Operation, other: object, reflected: bool) -> Any:
        if not isinstance(other, Symbol):
            return NotImplemented
        lhs, rhs = (other, self) if reflected else (self, other)
        return apply_operator(operation.of_symbols, operation.of_symbols, {"lhs": lhs, "rhs": rhs}, {})

    def __bool__(self) -> bool:
        raise MXNetError("a symbol has no value, so it is neither true nor false; compare it with `is None`")

    def __repr__(self) -> str:
        return printable(f"<Symbol {self.name or 'group [' + ', '.join(str(each.name) for each in self) + ']'}>")

    def __copy__(self) -> Symbol:
        return Symbol(self._handle)

    def __getstate__(self) -> dict[str, str]:
        return {"json": self.tojson()}

    def __setstate__(self, state: dict[str, str]) -> None:
        self._handle = _native.symbol_from_json(state["json"])


def handle_of(symbol: object, what: str) -> _native.Symbol:
    if not isinstance(symbol, Symbol):
        raise TypeError(f"{what} is of type {type(symbol).__name__}, expected Symbol")
    return symbol._handle


def apply_operator(
    op: str,
    hint: str,
    inputs: Inputs,
    attributes: dict[str, Any],
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    extra: dict[str, Any] | None = None,
) -> Symbol:
    """What the functions of mx.sym call. `hint` is the name that the operator was called by."""
    extra = extra or {}
    by_keyword = take_operands(Symbol, extra)
    spelt = _in_scope({**(attr or {}), **{key: each for key, each in attributes.items() if each is not None}, **extra})
    name = _node_name(name, hint)
    try:
        operands = ordered_operands(op, Symbol, inputs, by_keyword, spelt).values()
    except MXNetError as error:
        raise MXNetError(f'node "{name}": {error}') from None
    handles = [None if operand is None else operand._handle for operand in operands]
    return Symbol(_native.symbol_apply(op, name, handles, spelt))

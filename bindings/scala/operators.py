"""The operator functions of the objects Symbol and Tensor."""

from collections.abc import Sequence
from dataclasses import replace

from bindings.catalogue import Operator
from bindings.scala.syntax import Parameter, declaration, member_name, parameters_of, settings

RENAMED = {"SliceChannel": "split"}
OMITTED = {"make_loss"}  # its name in Scala is MakeLoss's

# Of the operators whose names begin with "_", these are not behind an arithmetic sign.
CREATORS = {"_arange", "_full", "_ones", "_random_normal", "_random_uniform"}

# The inputs that an operator has only with certain options. One that is absent leaves no gap before the next, so these
# two need their condition, in Scala.
CONDITIONS = {"state_cell": 'mode == "lstm"', "data_lengths": "useDataLengths"}
CONDITIONAL = {"bias", "length", "label_lengths", "sequence_length", "LeakyReLU.gamma", *CONDITIONS}

# Besides these, an operator with the option "num_outputs" gives a list of tensors.
SEVERAL_OUTPUTS = {"moments", "RNN"}

NAME = Parameter("name", "String", '""', "The node's name, after which the variables that it makes are named.")
RUN_OPTIONS = Parameter("options", "RunOptions", "RunOptions()")


def operator_sources(operators: Sequence[Operator]) -> dict[str, str]:
    offered: dict[str, Operator] = {}
    for each in operators:
        if each.name in CREATORS or not (each.name.startswith("_") or each.name in OMITTED):
            name = member_name(RENAMED.get(each.name, each.name))
            if offered.setdefault(name, each) is not each:
                raise ValueError(f"{offered[name].name} and {each.name} would both be {name} in Scala; rename one")
    return {
        f"{operand}Operators": f"/** The operators of [[{operand}]]. */\n"
        f"abstract class {operand}Operators private[scala] {{\n"
        + "\n".join(function(name, operator) for name, operator in sorted(offered.items()))
        + "}\n"
        for operand, function in (("Symbol", _for_symbols), ("Tensor", _for_tensors))
    }


def _for_symbols(name: str, operator: Operator) -> str:
    inputs, operands, makes_variables = [], [], False
    for slot, role in zip(operator.inputs, operator.roles, strict=True):
        optional = role != "data" or slot == "state" or _is_conditional(operator, slot)
        makes_variables |= optional and not _is_conditional(operator, slot)
        inputs.append(Parameter(slot, "Option[Symbol]", "None") if optional else Parameter(slot, "Symbol"))
        operand = member_name(slot) if optional else f"Some({member_name(slot)})"
        if slot in CONDITIONS:
            operands.append(f"Option.when({CONDITIONS[slot]} || {operand}.nonEmpty)({operand}).toSeq")
        else:
            operands.append(f"Seq({operand})")
    listed = " ++ ".join(operands) or "Nil"
    if operator.variadic:
        inputs, listed = [Parameter("inputs", "Seq[Symbol]")], "inputs.map(Some(_))"

    options = _options(operator)
    parameters = _in_order(inputs, options, replace(NAME, default=None) if makes_variables else NAME)
    call = f'Symbol.node("{operator.name}", {listed}, {_settings(operator, options)}, name)'
    return declaration(f"final def {name}", operator.summary, parameters, f": Symbol =\n  {call}")


def _for_tensors(name: str, operator: Operator) -> str:
    inputs = [
        Parameter(slot, "Option[Tensor]", "None") if _is_conditional(operator, slot) else Parameter(slot, "Tensor")
        for slot in operator.inputs
    ]
    listed = "Seq[Tensor](" + ", ".join(each.name for each in inputs if not each.default) + ")"
    listed += "".join(f" ++ {each.name}" for each in inputs if each.default)
    if operator.variadic:
        inputs, listed = [Parameter("inputs", "Seq[Tensor]")], "inputs"

    # A function has one type of result, and whether there is a bias shows in the call.
    options = [each for each in _options(operator) if each.key not in ("output_mean_var", "no_bias")]
    derived = ['("no_bias", bias.isEmpty, Convert.Required)'] if "bias" in operator.inputs else []
    several = operator.name in SEVERAL_OUTPUTS or any(each.key == "num_outputs" for each in options)
    result, runner = ("Tensors", "invoke") if several else ("Tensor", "result")
    call = f'Tensor.{runner}("{operator.name}", {listed}, {_settings(operator, options, *derived)}, options)'
    parameters = _in_order(inputs, options, RUN_OPTIONS)
    return declaration(f"final def {name}", operator.summary, parameters, f": {result} =\n  {call}")


def _is_conditional(operator: Operator, slot: str) -> bool:
    return slot in CONDITIONAL or f"{operator.name}.{slot}" in CONDITIONAL


def _options(operator: Operator) -> list[Parameter]:
    options = parameters_of(each for each in operator.options if not (operator.variadic and each.name == "num_args"))
    if operator.name in CREATORS:
        shapes = [replace(each, type="Shape", default=None) for each in options if each.key == "shape"]
        return shapes + [each for each in options if each.key != "shape"]
    return options


def _settings(operator: Operator, options: Sequence[Parameter], *more: str) -> str:
    counted = operator.variadic and any(each.name == "num_args" for each in operator.options)
    count = ['("num_args", inputs.length, Convert.Required)'] if counted else []
    return settings(options, *count, *more)


def _in_order(inputs: list[Parameter], options: list[Parameter], common: Parameter) -> list[Parameter]:
    """All that is required, and then the rest. The options end the list, so that one more moves no parameter."""
    required = [each for each in (*inputs, *options, common) if each.default is None]
    return required + [each for each in (*inputs, common, *options) if each.default is not None]

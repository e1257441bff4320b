// Operators that reshape, reorder, repeat, cut and join tensors.
#include <algorithm>

#include "core/base/error.h"
#include "core/formats/onnx/export/translation.h"
#include "core/operators/reshape_codes.h"
#include "core/operators/rules.h"

namespace mxcore::onnx::exporting {
namespace {

/// What the codes of a Reshape, which inference has checked, make of an input's extents.
Extents read_codes(const Extents& input, const Ints& codes, const ReshapeDialect& dialect) {
  Extents output;
  std::size_t cursor = 0;
  std::optional<std::size_t> inferred;
  for (std::size_t index = 0; index < codes.size(); ++index) {
    const std::int64_t code = codes[index];
    if (code == -1) inferred = output.size();
    if (code == dialect.copy_rest) {
      while (cursor < input.size()) output.push_back(input[cursor++]);
    } else if (code == dialect.merge_two) {
      output.push_back(input[cursor] * input[cursor + 1]);
      cursor += 2;
    } else if (code == dialect.split_in_two) {
      const std::int64_t first = codes[++index];
      const std::int64_t second = codes[++index];
      output.push_back(first == -1 ? input[cursor] / second : first);
      output.push_back(second == -1 ? input[cursor] / first : second);
      ++cursor;
    } else {
      if (code != dialect.drop_one) output.push_back(code == dialect.copy ? input[cursor] : std::abs(code));
      ++cursor;
    }
  }
  if (inferred && product(output).known != 0) output[*inferred] = product(input) / product(output);
  return output;
}

/// With numbers in place of the extents that inference has found.
Term reshape_to_output(const Call& call, Extents extents) {
  const std::optional<Shape>& shape = call.outputs.front().shape;
  for (std::int64_t axis = 0; shape && axis < shape->rank(); ++axis) {
    if ((*shape)[axis] != unknown) extents[axis] = (*shape)[axis];
  }
  return reshape(call.data(), extents);
}

Term reshape_by_codes(const Call& call, const Ints& codes, const ReshapeDialect& dialect, bool from_the_right) {
  const Extents input = extents_of(call.data());
  if (!from_the_right) return reshape_to_output(call, read_codes(input, codes, dialect));
  const Extents backwards = read_codes({input.rbegin(), input.rend()}, {codes.rbegin(), codes.rend()}, dialect);
  return reshape_to_output(call, {backwards.rbegin(), backwards.rend()});
}

Term classic_reshape(const Call& call) {
  Ints codes = call.integers("shape");
  if (!codes.empty()) return reshape_by_codes(call, codes, classic_codes, call.flag("reverse"));
  codes = call.integers("target_shape");
  std::ranges::replace(codes, 0, -1);
  if (call.flag("keep_highest")) codes.front() = 0;
  return reshape_by_codes(call, codes, classic_codes, false);
}

Term reshape_like(const Call& call) {
  const Term& left = call.inputs[0];
  const Term& right = call.inputs[1];
  const auto bound = [&](std::string_view name, const Term& x, std::int64_t usual) {
    const std::int64_t axis = call.optional_integer(name).value_or(usual);
    return axis < 0 ? x.axis(axis) : axis;
  };
  const Extents taken = extents_of(right, bound("rhs_begin", right, 0), bound("rhs_end", right, right.rank()));
  return reshape_to_output(call, joined(joined(extents_of(left, 0, bound("lhs_begin", left, 0)), taken),
                                        extents_of(left, bound("lhs_end", left, left.rank()), left.rank())));
}

Term flatten(const Call& call) {
  return call.data().rank() == 0 ? reshape(call.data(), {1, 1}) : emit("Flatten", {call.data()});
}

Term squeeze_axes(const Call& call) {
  const Term& x = call.data();
  std::optional<Ints> axes = call.get<std::optional<Ints>>("axis");
  if (!axes) {
    if (!x.shape || !x.shape->is_known()) fail("without \"axis\", what it drops depends on sizes that are left free");
    axes = axes_between(0, x.rank());
    std::erase_if(*axes, [&](std::int64_t axis) { return (*x.shape)[axis] != 1; });
  }
  return call.at_least_one_axis(squeeze(x, *axes));
}

Term permute(const Call& call) {
  const std::int64_t rank = call.data().rank();
  const Ints all = axes_between(0, rank);
  const Ints axes = call.integers("axes");
  return transpose(call.data(), axes.empty() ? Ints(all.rbegin(), all.rend()) : normalize_axes(axes, rank));
}

Term reverse(const Call& call) {
  Term x = call.data();
  const Ints axes = call.integers("axis");
  for (const std::int64_t axis : axes.empty() ? axes_between(0, x.rank()) : axes)
    x = slice(x, axis, -1, -to_the_end, -1);
  return x;
}

/// `keep` is the number that leaves an extent as it is.
Term broadcast_to(const Call& call, std::int64_t keep) {
  Ints extents = call.integers("shape");
  std::ranges::replace(extents, keep, 1);
  return expand(call.data(), {extents.begin(), extents.end()});
}

Term broadcast_axis(const Call& call) {
  const Term& x = call.data();
  const Ints axes = call.integers("axis");
  const Ints sizes = call.integers("size");
  Extents extents(static_cast<std::size_t>(x.rank()), 1);
  for (std::size_t index = 0; index < axes.size(); ++index) extents[x.axis(axes[index])] = sizes[index];
  return expand(x, extents);
}

Term broadcast_like(const Call& call) {
  const Term& x = call.data();
  const Ints to = call.get<std::optional<Ints>>("lhs_axes").value_or(axes_between(0, x.rank()));
  const Ints from = call.get<std::optional<Ints>>("rhs_axes").value_or(to);
  Extents extents(static_cast<std::size_t>(x.rank()), 1);
  for (std::size_t index = 0; index < to.size(); ++index) {
    extents[x.axis(to[index])] = extent_of(call.inputs[1], from[index]);
  }
  return expand(x, extents);
}

/// What "begin", "end" and "step" take from `x`.
Term python_slice(const Call& call, Term x) {
  const auto begins = call.get<OptionalInts>("begin");
  const auto ends = call.get<OptionalInts>("end");
  const auto steps = call.get<OptionalInts>("step");
  for (std::int64_t axis = 0; axis < std::ssize(begins); ++axis) {
    const std::int64_t step = steps.empty() ? 1 : steps[axis].value_or(1);
    const std::optional<std::int64_t> begin = begins[axis];
    if (step == 1 && begin.value_or(0) == 0 && !ends[axis]) continue;
    Extent end = ends[axis].value_or(step > 0 ? to_the_end : -to_the_end);
    // Going backwards from before the first element, Python takes nothing, and ONNX would take that element.
    if (step < 0 && begin.value_or(-1) < -1) {
      const Term is_before = less(as_vector(call.builder, {extent_of(x, axis) + *begin}), 0);
      end = Extent(select(is_before, 0, as_vector(call.builder, {end})));
    }
    x = slice(x, axis, begin.value_or(step > 0 ? 0 : -1), end, step);
  }
  return x;
}

Term slice_assign(const Call& call) {
  const Term& x = call.data();
  const Extents extents = extents_of(x);
  const Term rest = call.builder.integers({-1});
  const Term places = python_slice(call, reshape(iota(call.builder, product(extents)), extents));
  const Term indices = emit("Reshape", {places, rest});
  const Term updates = call.inputs.size() == 2
                           ? emit("Reshape", {call.inputs[1], rest})
                           : full(call.builder, {extent_of(indices, 0)}, call.real("scalar"), x.dtype);
  return reshape(emit("ScatterElements", {flattened(x), indices, updates}), extents);
}

Term slice_axis(const Call& call) {
  return slice(call.data(), call.integer("axis"), call.integer("begin"),
               call.optional_integer("end").value_or(to_the_end));
}

Term slice_like(const Call& call) {
  Term x = call.data();
  const Ints axes = call.integers("axes");
  for (const std::int64_t axis : axes.empty() ? axes_between(0, x.rank()) : axes) {
    x = slice(x, axis, 0, extent_of(call.inputs[1], x.axis(axis)));
  }
  return x;
}

/// A part keeps its axis where it would be left with none, or where an old graph's is longer than 1.
Terms squeezed_if_asked(const Call& call, Terms parts) {
  for (std::size_t index = 0; index < parts.size() && call.flag("squeeze_axis"); ++index) {
    const std::optional<Shape>& shape = call.outputs[index].shape;
    if (!shape && call.data().shape) fail("whether it drops the axis depends on sizes that are left free");
    if (!shape || shape->rank() < call.data().rank()) parts[index] = squeeze(parts[index], {call.integer("axis")});
  }
  return parts;
}

Terms split_equally(const Call& call) {
  const Term& x = call.data();
  const Attributes attributes = {{"axis", call.integer("axis")}, {"num_outputs", call.integer("num_outputs")}};
  return squeezed_if_asked(call,
                           call.builder.emit("Split", {x}, std::vector(call.outputs.size(), x.dtype), attributes));
}

Terms split_at_indices(const Call& call) {
  const std::int64_t axis = call.integer("axis");
  const std::int64_t sections = call.integer("sections");
  const Ints indices = call.integers("indices");
  const Extent extent = extent_of(call.data(), axis);
  const auto start = [&](std::int64_t part) -> Extent {
    if (sections == 0) return part < std::ssize(indices) ? indices[part] : to_the_end;
    const Extent shortest = extent / sections;
    return (shortest * part) + smaller(part, extent - (shortest * sections));
  };
  Terms parts;
  for (std::int64_t part = 0; part < std::ssize(call.outputs); ++part) {
    parts.push_back(slice(call.data(), axis, start(part), start(part + 1)));
  }
  return squeezed_if_asked(call, parts);
}

Term stack(const Call& call) {
  Terms parts;
  for (const Term& input : call.inputs) parts.push_back(unsqueeze(input, {call.integer("axis")}));
  return concat(parts, call.integer("axis"));
}

}  // namespace

void add_shapes(Translations& table) {
  table.add({"Reshape"}, classic_reshape);
  table.add({"_np_reshape"},
            [](const Call& call) { return reshape_by_codes(call, call.integers("newshape"), {}, false); });
  table.add({"_npx_reshape"}, [](const Call& call) {
    return reshape_by_codes(call, call.integers("newshape"), numpy_extension_codes, call.flag("reverse"));
  });
  table.add({"reshape_like"}, reshape_like);
  table.add({"Flatten"}, flatten);
  table.add({"expand_dims"}, [](const Call& call) { return unsqueeze(call.data(), {call.integer("axis")}); });
  table.add({"squeeze", "_np_squeeze"}, squeeze_axes);
  table.add({"transpose"}, permute);
  table.add({"SwapAxis"},
            [](const Call& call) { return swap_axes(call.data(), call.integer("dim1"), call.integer("dim2")); });
  table.add({"reverse"}, reverse);
  table.add({"broadcast_to"}, [](const Call& call) { return broadcast_to(call, 0); });
  table.add({"_npi_broadcast_to"}, [](const Call& call) { return broadcast_to(call, -2); });
  table.add({"broadcast_axis"}, broadcast_axis);
  table.add({"broadcast_like"}, broadcast_like);
  table.add({"slice"}, [](const Call& call) { return python_slice(call, call.data()); });
  table.add({"_slice_assign", "_slice_assign_scalar"}, slice_assign);
  table.add({"slice_axis"}, slice_axis);
  table.add({"slice_like"}, slice_like);
  table.add({"Concat", "_rnn_param_concat"}, [](const Call& call) { return concat(call.inputs, call.integer("dim")); });
  table.add({"SliceChannel"}, split_equally);
  table.add({"_split_v2"}, split_at_indices);
  table.add({"stack"}, stack);
}

}  // namespace mxcore::onnx::exporting

#include "core/operators/box_arithmetic.h"

#include <limits>

#include "core/base/text.h"
#include "core/operators/rules.h"
#include "core/primitives/differentiate.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"

namespace mxcore {

Value columns(Value x, std::int64_t first, std::int64_t count) {
  return slice_axis(x, x.rank() - 1, first, first + count);
}

Value joined(const Values& parts) { return concat(parts, parts.front().rank() - 1); }

Corners to_corners(const Centred& boxes) {
  const Value half = boxes.size * 0.5;
  return {boxes.centre - half, boxes.centre + half};
}

Centred to_centred(const Corners& boxes) { return {(boxes.low + boxes.high) * 0.5, boxes.high - boxes.low}; }

Value offsets_from(const Centred& anchors, const Centred& boxes) {
  return joined(Centred{(boxes.centre - anchors.centre) / anchors.size, map(Function::log, boxes.size / anchors.size)});
}

Centred apply_offsets(const Centred& anchors, Value offsets) {
  const auto [shift, growth] = centred_in(offsets);
  return {(shift * anchors.size) + anchors.centre, map(Function::exp, growth) * anchors.size};
}

Value vector_like(Value like, const Reals& numbers) {
  Values elements;
  for (const double number : numbers) elements.push_back(reshape(scalar_like(like, number), {1}));
  return concat(elements, 0);
}

Value constant_boxes(Program& program, const std::string& description, std::int64_t count, DType dtype,
                     std::function<std::vector<float>()> make) {
  const TensorType type{dtype, {count, 4}};
  const auto evaluate = [type, corners = std::move(make)] {
    // First, so that too many boxes fail at once, and not when the list of corners has filled the memory.
    const Tensor boxes = Tensor::empty(type);
    if (boxes.count() > 0) boxes.write(corners().data(), DType::float32, boxes.count());
    return boxes;
  };
  return program.apply(std::make_shared<Constant>(text("<{} as {}>", description, type), type, evaluate), {})[0];
}

Values fixed_inputs(const Lowering& lowering) {
  const DType dtype = working_dtype(lowering.inputs[0].dtype());
  Values inputs;
  for (const Value input : lowering.inputs) inputs.push_back(cast(stop_gradient(input), dtype));
  return inputs;
}

Value only_where(Value eligible, Value scores) {
  return select(eligible, scores, scalar_like(scores, std::numeric_limits<double>::quiet_NaN()));
}

void share_floating_dtype(Inference& types) {
  share_dtype(types);
  require_floating(types, 0);
  for (std::size_t index = 1; index < types.output_count(); ++index) {
    types.set_output(index, with_dtype(types.output(0).dtype));
  }
}

}  // namespace mxcore

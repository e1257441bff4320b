#include "core/operators/resizing.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "core/base/digest.h"
#include "core/base/error.h"
#include "core/operators/catalog.h"
#include "core/operators/deconvolution.h"
#include "core/operators/repeating.h"
#include "core/operators/rules.h"
#include "core/operators/sliding.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/movement.h"
#include "core/primitives/pooling.h"
#include "core/primitives/reduction.h"

namespace mxcore {
namespace {

/// Limits the tables of taps, which are built in host memory whatever sizes a file asks for.
constexpr std::int64_t max_taps = 1 << 24;

/// A constant whose key follows from its contents.
template <class T>
Value table(Program& program, const std::vector<T>& values, const Shape& shape, DType dtype) {
  const Tensor tensor = Tensor::of(values, shape, dtype);
  const std::string_view bytes(static_cast<const char*>(tensor.address()), tensor.bytes());
  return constant(program, text("taps {} {}", tensor.type(), digest(bytes)), tensor);
}

/// The taps along one axis as [width, extent]. Where a position has fewer than `width`, the rest lie outside.
struct TapTable {
  explicit TapTable(const Resampling& resampling) : extent(resampling.extent) {
    for (std::int64_t position = 0; position < extent; ++position) {
      Taps taps = resampling.taps(position);
      std::erase_if(taps, [](const Tap& tap) { return tap.weight == 0; });
      width = std::max(width, std::ssize(taps));
      if (width > max_taps / extent) {
        fail(Fault::unsupported, "resizing an axis to {} positions takes more than the limit of {} taps", extent,
             max_taps);
      }
      positions.resize(width * extent, -1);
      weights.resize(width * extent, 0);
      for (std::int64_t at = position; const Tap& tap : taps) {
        positions[at] = tap.position;
        weights[at] = tap.weight;
        only_picks = only_picks && taps.size() == 1 && tap.weight == 1;
        at += extent;
      }
    }
  }

  /// How often each of `length` positions is repeated, if that is all that happens; otherwise 0.
  std::int64_t repetitions(std::int64_t length) const {
    if (!only_picks || length == 0 || extent % length != 0) return 0;
    for (std::int64_t position = 0; position < extent; ++position) {
      if (positions[position] != position / (extent / length)) return 0;
    }
    return extent / length;
  }

  std::int64_t extent;
  std::int64_t width = 1;
  Ints positions;
  Reals weights;
  bool only_picks = true;
};

Value resample_axis(Value x, std::int64_t axis, const TapTable& taps) {
  if (const std::int64_t times = taps.repetitions(x.shape()[axis]); times > 0) {
    return repeat(x, with_extent(Shape(Ints(x.rank(), 1)), axis, times).extents());
  }
  Program& program = x.program();
  if (taps.only_picks) return gather(x, table(program, taps.positions, {taps.extent}, DType::int64), axis);

  x = cast(x, working_dtype(x.dtype()));
  // A few taps are fastest as one element-wise pass; many would make too long a program.
  constexpr std::int64_t few = 4;
  const std::int64_t together = taps.width > few ? taps.width : 1;
  const Shape shape = {together, taps.extent};
  Shape spread = shape;
  for (std::int64_t later = axis + 1; later < x.rank(); ++later) spread.push_back(1);
  Value total;
  for (std::int64_t first = 0; first < std::ssize(taps.positions); first += shape.count()) {
    const Ints positions(taps.positions.begin() + first, taps.positions.begin() + first + shape.count());
    const Reals weights(taps.weights.begin() + first, taps.weights.begin() + first + shape.count());
    const Value term =
        gather(x, table(program, positions, shape, DType::int64), axis) * table(program, weights, spread, x.dtype());
    total = total ? total + term : term;
  }
  return reshape(together > 1 ? sum(total, {axis}) : total, with_extent(x.shape(), axis, taps.extent));
}

/// The shape of an input that must be [batch, channels, height, width].
Shape expect_images(Inference& types, std::size_t input) {
  types.expect_input(input, with_shape(unknown_shape(4)), "that is [batch, channels, height, width]");
  return *types.input(input).shape;
}

/// Gives the output the batch and the channels of the first input, and this height and width.
void infer_resized(Inference& types, const Shape& size) {
  share_dtype(types, 0, 1);
  require_floating(types, 0);
  const Shape data = expect_images(types, 0);
  if (data[2] == 0 || data[3] == 0) fail("input {}, which has no pixels", types.describe_input(0));
  types.set_output(0, with_shape(Shape{data[0], data[1], size[0], size[1]}));
  share_batch(types, 0);
}

class UpSampling final : public VariadicOperator {
 public:
  void declare(Fields& fields) override {
    fields.required("scale", scale_, "Multiplies the first input's height and width.").at_least(1).at_most(1 << 20);
    fields.optional("num_filter", channels_, "For bilinear: the channels of the data, or 0.").at_least(0);
    fields.required("sample_type", type_, "Repeats pixels, or deconvolves each channel with a learned second input.")
        .one_of({"bilinear", "nearest"});
    fields.optional("multi_input_mode", joining_, "How nearest joins its inputs, once they all have one size.")
        .one_of({"concat", "sum"});
    VariadicOperator::declare(fields);
    fields.hint("workspace", "Scratch memory that MXNet could use.");
  }

  std::vector<InputSlot> inputs() const override {
    if (type_ == "nearest") return VariadicOperator::inputs();
    return {{"data"}, {"weight", Role::parameter, R"(["bilinear", {}])"}};
  }

  void infer(Inference& types) const override {
    share_dtype(types);
    Shape output = expect_images(types, 0);
    for (const std::int64_t axis : {2, 3}) output[axis] = Shape{output[axis], scale_}.count();
    if (type_ == "nearest") {
      for (std::size_t index = 1; index < types.input_count(); ++index) join(types, index, output);
    } else {
      if (channels_ > 0) output[1] = channels_;
      types.expect_input(0, with_shape(Shape{unknown, output[1], unknown, unknown}), "to suit num_filter");
      types.expect_input(1, with_shape(Shape{output[1], 1, kernel(), kernel()}),
                         "that is [channels, 1, k, k] with k = 2 * scale - scale % 2, " + because(types, 0));
      infer_resized(types, output.slice(2, 4));
    }
    types.set_output(0, with_shape(output));
    share_batch(types, 0);
  }

  Values lower(Lowering& lowering) const override {
    const Shape& output = lowering.outputs[0].shape;
    if (output.count() == 0) return {full(lowering.program, lowering.outputs[0], 0)};
    if (type_ == "bilinear") {
      const Sliding sliding{.kernel = Ints(2, kernel()), .stride = Ints(2, scale_), .pad = Ints(2, scale_ / 2)};
      return {transposed_convolution(lowering.inputs[0], lowering.inputs[1], {}, {sliding.window(), output[1]})};
    }
    Values parts;
    for (const Value x : lowering.inputs) {
      const Value part = repeat(x, {1, 1, output[2] / x.shape()[2], output[3] / x.shape()[3]});
      if (joining_ == "sum" && !parts.empty()) {
        parts[0] = parts[0] + part;
      } else {
        parts.push_back(part);
      }
    }
    return {concat(parts, 1)};
  }

 private:
  std::int64_t kernel() const { return (2 * scale_) - (scale_ % 2); }

  /// Checks a further input against the output, and adds its channels to that.
  void join(Inference& types, std::size_t index, Shape& output) const {
    expect_images(types, index);
    const bool sums = joining_ == "sum";
    types.expect_input(index, with_shape(Shape{output[0], sums ? output[1] : unknown, unknown, unknown}),
                       because(types, 0));
    const Shape shape = *types.input(index).shape;
    for (const std::int64_t axis : {2, 3}) {
      if (shape[axis] == unknown || output[axis] == unknown) continue;
      if (shape[axis] > 0 && output[axis] % shape[axis] == 0) continue;
      fail("input {}, which cannot be repeated to {} along axis {}", types.describe_input(index), output[axis], axis);
    }
    if (!sums) output[1] = output[1] == unknown || shape[1] == unknown ? unknown : Shape{output[1] + shape[1]}.count();
  }

  std::int64_t scale_ = 1;
  std::int64_t channels_ = 0;
  std::string type_;
  std::string joining_ = "concat";
};

class BilinearResize final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.optional("height", height_, "Height of the output in the mode \"size\".").at_least(1).at_most(max_attribute);
    fields.optional("width", width_, "Width of the output in the mode \"size\".").at_least(1).at_most(max_attribute);
    fields.optional("scale_height", height_scale_, "Multiplies the height instead.").above(0).at_most(max_attribute);
    fields.optional("scale_width", width_scale_, "Multiplies the width instead.").above(0).at_most(max_attribute);
    fields
        .optional("mode", mode_,
                  "Where the size comes from: the options above; the second input; an odd extent n becoming "
                  "(n - 1) * scale + 1; or a change of at most 1.")
        .one_of({"like", "odd_scale", "size", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"});
    fields.optional("align_corners", aligned_, "Maps the centres of the corner pixels to each other, not their edges.");
  }

  void validate() const override {
    if (mode_ == "odd_scale" && !(height_scale_ && width_scale_)) {
      fail("the mode \"odd_scale\" needs scale_height and scale_width");
    }
  }

  std::vector<InputSlot> inputs() const override { return mode_ == "like" ? possible_inputs() : Operator::inputs(); }
  std::vector<InputSlot> possible_inputs() const override { return {{"data"}, {"like"}}; }

  void infer(Inference& types) const override {
    const Shape data = expect_images(types, 0);
    const Shape size = mode_ == "like"
                           ? expect_images(types, 1).slice(2, 4)
                           : Shape{resized(data[2], height_, height_scale_), resized(data[3], width_, width_scale_)};
    infer_resized(types, size);
    if (size[0] == 0 || size[1] == 0) fail("input {}, which would be resized to {}", types.describe_input(0), size);
  }

  Values lower(Lowering& lowering) const override {
    const Value x = lowering.inputs[0];
    std::vector<Resampling> axes;
    for (const std::int64_t axis : {2, 3}) {
      const std::int64_t from = x.shape()[axis];
      const std::int64_t to = lowering.outputs[0].shape[axis];
      const auto taps = [=, this](std::int64_t position) { return linear_taps(source(position, from, to), from); };
      axes.push_back({axis, to, taps});
    }
    return {resample(x, axes)};
  }

 private:
  std::int64_t resized(std::int64_t extent, std::int64_t given, std::optional<double> scale) const {
    if (mode_ == "size" && !scale) return given;
    if (extent == unknown || extent == 0) return extent;
    // In float32, as MXNet does, which makes 10 * 0.7 come to 7.
    const auto scaled = [&](std::int64_t count) {
      return static_cast<std::int64_t>(std::min(static_cast<float>(count) * static_cast<float>(*scale), 0x1p62F));
    };
    const bool odd = extent % 2 == 1;
    if (mode_ == "size") return scaled(extent);
    if (mode_ == "odd_scale") return odd ? scaled(extent - 1) + 1 : scaled(extent);
    if (odd == mode_.starts_with("to_odd")) return extent;
    return mode_.ends_with("up") ? extent + 1 : extent - 1;
  }

  double source(std::int64_t position, std::int64_t from, std::int64_t to) const {
    if (to == 1) return 0;
    const auto place = static_cast<double>(position);
    if (aligned_) return place * static_cast<double>(from - 1) / static_cast<double>(to - 1);
    return ((place + 0.5) * static_cast<double>(from) / static_cast<double>(to)) - 0.5;
  }

  std::int64_t height_ = 1;
  std::int64_t width_ = 1;
  std::optional<double> height_scale_;
  std::optional<double> width_scale_;
  std::string mode_ = "size";
  bool aligned_ = true;
};

class AdaptiveAveragePooling final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.optional("output_size", size_, "Height and width of the output, or one number for both; 1 if empty.")
        .at_least(1)
        .at_most(max_attribute);
  }

  void validate() const override {
    if (size_.size() > 2) fail("option \"output_size\" is {}, expected at most 2 extents", tuple_text(size_));
  }

  void infer(Inference& types) const override {
    infer_resized(types, size_.empty() ? Shape{1, 1} : Shape{size_.front(), size_.back()});
  }

  Values lower(Lowering& lowering) const override {
    const Value x = lowering.inputs[0];
    const Shape& from = x.shape();
    const Shape& to = lowering.outputs[0].shape;
    if (to[2] == 1 && to[3] == 1) return {mean(x, {2, 3})};
    if (from[2] % to[2] == 0 && from[3] % to[3] == 0) {
      const Ints kernel = {from[2] / to[2], from[3] / to[3]};
      return {pool(x, Pool::mean_of_window, Sliding{.kernel = kernel, .stride = kernel}.window())};
    }
    return {resample(x, {averages(2, from[2], to[2]), averages(3, from[3], to[3])})};
  }

 private:
  /// Each position of the output averages all those of the input that it overlaps.
  static Resampling averages(std::int64_t axis, std::int64_t from, std::int64_t to) {
    if (from > max_taps) fail(Fault::unsupported, "{} positions are too many to average in uneven windows", from);
    const auto taps = [=](std::int64_t position) {
      const std::int64_t first = position * from / to;
      const std::int64_t last = (((position + 1) * from) + to - 1) / to;
      Taps window;
      for (std::int64_t at = first; at < last; ++at) window.push_back({at, 1 / static_cast<double>(last - first)});
      return window;
    };
    return {axis, to, taps};
  }

  Ints size_;
};

}  // namespace

Value resample(Value x, const std::vector<Resampling>& axes) {
  TensorType result = x.type();
  for (const Resampling& each : axes) result.shape[each.axis] = each.extent;
  if (result.shape.count() == 0) return full(x.program(), result, 0);

  // With the channels last, where convolutions keep them anyway, each tap is a run of adjacent elements.
  const bool in_runs = x.rank() > 2 && x.shape()[1] >= 8 &&
                       std::ranges::all_of(axes, [](const Resampling& each) { return each.axis >= 2; });
  const Sliding layout{.layout = in_runs ? "NHWC" : "NCHW"};
  // Axes that shrink go first, and then the innermost, so that the slowest steps handle the fewest elements.
  std::vector<Resampling> ordered = axes;
  std::ranges::sort(ordered, {},
                    [&](const Resampling& each) { return std::pair(each.extent >= x.shape()[each.axis], -each.axis); });
  Value moved = layout.from_channels_first(x);
  for (const Resampling& each : ordered) moved = resample_axis(moved, each.axis - (in_runs ? 1 : 0), TapTable(each));
  return cast(layout.to_channels_first(moved), x.dtype());
}

Taps linear_taps(double place, std::int64_t extent) {
  place = std::clamp(place, 0.0, static_cast<double>(extent - 1));
  const double below = std::floor(place);
  const auto position = static_cast<std::int64_t>(below);
  return {{position, 1 - (place - below)}, {position + 1, place - below}};
}

void add_resizing(Catalog& catalog) {
  catalog.add({"UpSampling"}, "Enlarges images by a whole factor.", UpSampling());
  catalog.add({"_contrib_BilinearResize2D"}, "Resizes images by linear interpolation.", BilinearResize());
  catalog.add({"_contrib_AdaptiveAvgPooling2D"}, "Averages over windows that divide each image into a given grid.",
              AdaptiveAveragePooling());
}

}  // namespace mxcore

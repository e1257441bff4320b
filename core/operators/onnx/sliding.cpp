// Convolution and pooling.
#include <algorithm>
#include <limits>

#include "core/base/error.h"
#include "core/operators/deconvolution.h"
#include "core/operators/onnx/signature.h"
#include "core/operators/padding.h"
#include "core/operators/rules.h"
#include "core/primitives/convolution.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/movement.h"
#include "core/primitives/pooling.h"
#include "core/primitives/reduction.h"

namespace mxcore::onnx_operators {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// An attribute with `count` numbers, each of which is at least `least`, which is also the default.
Ints numbers(const Call& call, std::string_view name, std::size_t count, std::int64_t least) {
  const Ints& given = call.ints(name);
  if (given.empty()) return Ints(count, least);
  if (given.size() != count) fail("{} is {}, expected {} numbers", name, tuple_text(given), count);
  expect_within(name, given, least);
  return given;
}

const std::string& automatic_padding(const Call& call) {
  return call.word("auto_pad", {"NOTSET", "SAME_LOWER", "SAME_UPPER", "VALID", ""});
}

std::int64_t span_of(const Window& window, std::int64_t axis) {
  return ((window.kernel[axis] - 1) * window.dilation[axis]) + 1;
}

void divide_padding(Window& window, std::int64_t axis, std::int64_t total, bool more_after) {
  window.pad_before[axis] = (std::max<std::int64_t>(total, 0) + (more_after ? 0 : 1)) / 2;
  window.pad_after[axis] = total - window.pad_before[axis];
}

/// With the padding that is written out.
Window stated_window(const Call& call, const Ints& kernel) {
  expect_rank("X", call[0], 3, 5);
  const std::size_t rank = kernel.size();
  if (std::ssize(kernel) + 2 != call[0].rank()) fail("the kernel {} does not suit the data", tuple_text(kernel));
  expect_within("the kernel", kernel, 1);
  const Ints pads = numbers(call, "pads", 2 * rank, 0);
  const auto middle = pads.begin() + std::ssize(kernel);
  return {kernel, numbers(call, "strides", rank, 1), numbers(call, "dilations", rank, 1), Ints(pads.begin(), middle),
          Ints(middle, pads.end())};
}

Window padded_window(const Call& call, const Ints& kernel) {
  Window window = stated_window(call, kernel);
  const std::string& rule = automatic_padding(call);
  for (std::int64_t axis = 0; axis < window.rank() && rule.starts_with("SAME"); ++axis) {
    const std::int64_t extent = call[0].shape()[axis + 2];
    const std::int64_t reach = ((extent - 1) / window.stride[axis] * window.stride[axis]) + span_of(window, axis);
    divide_padding(window, axis, std::max<std::int64_t>(reach - extent, 0), rule == "SAME_UPPER");
  }
  return window;
}

Ints kernel_of_weights(const Call& call) {
  expect_rank("W", call[1], 3, 5);
  Ints kernel = call[1].shape().slice(2, call[1].rank()).extents();
  const Ints& stated = call.ints("kernel_shape");
  if (!stated.empty() && stated != kernel) fail("kernel_shape is {}, unlike that of W", tuple_text(stated));
  expect_within("group", {call.integer("group")}, 1);
  return kernel;
}

void expect_channels(const Call& call, std::int64_t channels) {
  if (call[0].shape()[1] != channels) fail("the data has {} channels, expected {}", call[0].shape()[1], channels);
}

/// The second extent of the weights counts the channels of one group.
std::int64_t over_all_groups(const Call& call) { return Shape{call[1].shape()[1], call.integer("group")}.count(); }

Values convolve(const Call& call) {
  const Window window = padded_window(call, kernel_of_weights(call));
  expect_channels(call, over_all_groups(call));
  return {convolution(call[0], call[1], call[2], {window, call.integer("group")})};
}

Values convolve_backwards(const Call& call) {
  Window window = stated_window(call, kernel_of_weights(call));
  expect_channels(call, call[1].shape()[0]);
  const Shape bias = {over_all_groups(call)};
  if (call[2] && call[2].shape() != bias) fail("the shape of the bias is {}, expected {}", call[2].shape(), bias);
  const std::string& rule = automatic_padding(call);
  const Ints extra = numbers(call, "output_padding", window.kernel.size(), 0);
  const Ints& wanted = call.ints("output_shape");
  if (!wanted.empty() && wanted.size() < extra.size()) fail("output_shape {} is too short", tuple_text(wanted));
  expect_within("output_shape", wanted, 1);
  expect_within("the shape of X", call[0].shape().extents(), 0);
  for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t extent = call[0].shape()[axis + 2];
    if (!wanted.empty() || rule.starts_with("SAME")) {
      const std::int64_t whole = (window.stride[axis] * (extent - 1)) + extra[axis] + span_of(window, axis);
      const std::int64_t kept =
          wanted.empty() ? extent * window.stride[axis] : wanted[wanted.size() - extra.size() + axis];
      divide_padding(window, axis, whole - kept, rule == "SAME_UPPER");
    }
    window.pad_after[axis] -= extra[axis];
  }
  return {transposed_convolution(call[0], call[1], call[2], {window, call.integer("group")})};
}

/// The window with more padding at the far end, where `ceil_mode` asks for a last position that overhangs.
Window with_overhang(const Call& call, Window window) {
  if (!call.flag("ceil_mode")) return window;
  for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t stride = window.stride[axis];
    const std::int64_t covered = call[0].shape()[axis + 2] + window.pad_before[axis];
    const std::int64_t room = covered + window.pad_after[axis] - span_of(window, axis);
    // No window starts in the padding at the far end.
    const std::int64_t last = std::min(std::max<std::int64_t>(room + stride - 1, 0), covered - 1) / stride * stride;
    const std::int64_t needed = last + span_of(window, axis) - covered;
    if (room < 0 || last != room / stride * stride) window.pad_after[axis] = std::max<std::int64_t>(needed, 0);
  }
  return window;
}

Value padded(Value x, const Window& window, double filling) {
  const auto widths = [](Ints spatial) {
    spatial.insert(spatial.begin(), 2, 0);
    return spatial;
  };
  return pad(x, widths(window.pad_before), widths(window.pad_after), Padding::constant, scalar_like(x, filling));
}

bool is_dilated(const Window& window) { return Shape(window.dilation).count() != 1; }

/// What each tap of the kernel sees, at all positions. It serves what the pooling primitive does not do.
Values taps_of(Value x, const Window& window, double filling) {
  constexpr std::int64_t most_taps = 1 << 12;
  const Shape kernel(window.kernel);
  if (kernel.count() > most_taps) fail(Fault::unsupported, "this form of pooling takes at most {} taps", most_taps);
  const Shape output = window.output_shape(x.shape(), x.shape()[1]);
  const Value whole = padded(x, window, filling);
  const Ints strides = kernel.strides();
  Values taps;
  for (std::int64_t tap = 0; tap < kernel.count(); ++tap) {
    Ranges ranges = whole_ranges(output);
    for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
      ranges[axis + 2].start = tap / strides[axis] % kernel[axis] * window.dilation[axis];
      ranges[axis + 2].step = window.stride[axis];
    }
    taps.push_back(slice(whole, ranges));
  }
  return taps;
}

Value combine_taps(Function function, const Values& taps) {
  Value result = taps[0];
  for (std::size_t tap = 1; tap < taps.size(); ++tap) result = map(function, result, taps[tap]);
  return result;
}

Value window_sums(Value x, const Window& window) {
  if (is_dilated(window)) return combine_taps(Function::add, taps_of(x, window, 0));
  return pool(x, Pool::mean_of_window, window) * static_cast<double>(Shape(window.kernel).count());
}

/// The number of each element in the whole of the data, with the spatial axes in the order of `storage_order`.
Value element_numbers(const Call& call) {
  const Shape& shape = call[0].shape();
  Ints order = axes_between(0, shape.rank());
  if (call.flag("storage_order")) std::reverse(order.begin() + 2, order.end());
  Shape stored;
  for (const std::int64_t axis : order) stored.push_back(shape[axis]);
  return transpose(reshape(iota(call.program(), DType::int64, shape.count()), stored), order);
}

Values maximum_pool(const Call& call) {
  const Window window = with_overhang(call, padded_window(call, call.ints("kernel_shape")));
  const Value x = is_floating(call[0].dtype()) ? call[0] : cast(call[0], DType::float32);
  const Value largest = is_dilated(window) ? combine_taps(Function::maximum, taps_of(x, window, -infinity))
                                           : pool(x, Pool::maximum, window);
  if (call.output_count() == 1) return {cast(largest, call[0].dtype())};

  // NaN equals nothing, so the padding is not chosen even where the maximum is -infinity.
  const Values taps = taps_of(x, window, std::numeric_limits<double>::quiet_NaN());
  const Values places = taps_of(element_numbers(call), window, -1);
  Value first = places.back();
  for (std::size_t tap = taps.size(); tap-- > 0;) {
    first = select(map(Function::equal, taps[tap], largest), places[tap], first);
  }
  return {cast(largest, call[0].dtype()), first};
}

Values average_pool(const Call& call) {
  const Value x = call[0];
  const Window stated = padded_window(call, call.ints("kernel_shape"));
  const Window window = with_overhang(call, stated);
  const Ints none(window.kernel.size());
  const bool counts_padding = call.flag("count_include_pad") && (stated.pad_before != none || stated.pad_after != none);
  if (!is_dilated(window)) {
    if (!counts_padding) return {pool(x, Pool::mean_of_covered, window)};
    if (window.pad_after == stated.pad_after) return {pool(x, Pool::mean_of_window, window)};
  }
  // The overhang never counts.
  Shape counted = {1, 1};
  Window over_counted = window;
  for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t before = counts_padding ? window.pad_before[axis] : 0;
    const std::int64_t after = counts_padding ? std::min(stated.pad_after[axis], window.pad_after[axis]) : 0;
    counted.push_back(before + x.shape()[axis + 2] + after);
    over_counted.pad_before[axis] -= before;
    over_counted.pad_after[axis] -= after;
  }
  return {in_working_dtype(x, [&](Value wide) {
    return window_sums(wide, window) / window_sums(full(call.program(), {wide.dtype(), counted}, 1), over_counted);
  })};
}

Value norm_pool(const Call& call, const std::function<Value(Value)>& total) {
  expect_within("p", {call.integer("p")}, 1);
  const auto power = static_cast<double>(call.integer("p"));
  return in_working_dtype(call[0], [&](Value x) {
    if (power == 2) return root_of_sum(total(x * x), 2);
    return map(Function::power, total(map(Function::power, map(Function::abs, x), power)), 1 / power);
  });
}

Values local_norm_pool(const Call& call) {
  const Window window = with_overhang(call, padded_window(call, call.ints("kernel_shape")));
  return {norm_pool(call, [&](Value x) { return window_sums(x, window); })};
}

Ints spatial_axes(Value x) {
  expect_rank("X", x, 2);
  return axes_between(2, x.rank());
}

Values global_norm_pool(const Call& call) {
  return {norm_pool(call, [](Value x) { return sum(x, spatial_axes(x)); })};
}

Values global_average_pool(const Call& call) {
  return {in_working_dtype(call[0], [](Value x) { return mean(x, spatial_axes(x)); })};
}

Values global_maximum_pool(const Call& call) { return call.native("Pooling", {{"global_pool", "True"}}, {call[0]}); }

Options region_attributes(const Call& call, const Ints& grid) {
  return {{"pooled_size", Spelling<Ints>::print(grid)}, {"spatial_scale", text("{}", call.real("spatial_scale"))}};
}

Values region_maxima(const Call& call) {
  return call.native("ROIPooling", region_attributes(call, call.ints("pooled_shape")), call.inputs());
}

Values region_averages(const Call& call) {
  expect_rank("X", call[0], 4, 4);
  expect_rank("rois", call[1], 2, 2);
  call.word("mode", {"avg"});
  const bool aligned = call.word("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel";
  Options attributes = region_attributes(call, {call.integer("output_height"), call.integer("output_width")});
  attributes["sample_ratio"] = text("{}", call.integer("sampling_ratio"));
  attributes["aligned"] = Spelling<bool>::print(aligned);
  const Value images = along_axis(cast(checked_from_front(call[2], call[0].shape()[0]), call[1].dtype()), 0, 2);
  return call.native("_contrib_ROIAlign", attributes, {call[0], concat({images, call[1]}, 1)});
}

Attributes window_attributes(const Attributes& more) {
  Attributes all = {
      {"auto_pad", "NOTSET"}, {"dilations", Ints()}, {"kernel_shape", Ints()}, {"pads", Ints()}, {"strides", Ints()}};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

}  // namespace

Signatures sliding() {
  const Attribute spatial_scale{"spatial_scale", 1.0};
  const Attributes aligning = {{"coordinate_transformation_mode", "half_pixel"},
                               {"mode", "avg"},
                               {"output_height", 1},
                               {"output_width", 1},
                               {"sampling_ratio", 0},
                               spatial_scale};
  return {
      {"AveragePool", "X", window_attributes({{"ceil_mode", 0}, {"count_include_pad", 0}}), average_pool,
       Sketch::samples},
      {"Conv", "X W* B?*", window_attributes({{"group", 1}}), convolve, Sketch::samples},
      {"ConvTranspose", "X W* B?*",
       window_attributes({{"group", 1}, {"output_padding", Ints()}, {"output_shape", Ints()}}), convolve_backwards,
       Sketch::samples},
      {"GlobalAveragePool", "X", {}, global_average_pool, Sketch::samples},
      {"GlobalLpPool", "X", {{"p", 2}}, global_norm_pool, Sketch::samples},
      {"GlobalMaxPool", "X", {}, global_maximum_pool, Sketch::samples},
      {"LpPool", "X", window_attributes({{"ceil_mode", 0}, {"p", 2}}), local_norm_pool, Sketch::samples},
      {"MaxPool", "X", window_attributes({{"ceil_mode", 0}, {"storage_order", 0}}), maximum_pool, Sketch::samples, 2},
      {"MaxRoiPool", "X rois", {{"pooled_shape", Ints()}, spatial_scale}, region_maxima, Sketch::rank},
      {"RoiAlign", "X rois batch_indices", aligning, region_averages, Sketch::rank},
  };
}

}  // namespace mxcore::onnx_operators

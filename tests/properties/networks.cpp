#include "tests/properties/networks.h"

#include <cmath>

#include "core/graph/infer.h"
#include "tests/core/support/tensors.h"
#include "tests/properties/draws.h"

namespace mxcore::test {
namespace {

/// Images of a batch.
struct Maps {
  Entry entry;
  Shape shape;

  std::int64_t channels() const { return shape[1]; }
};

std::string pair_of(std::int64_t number) { return text("({0}, {0})", number); }

/// Each draw is a statement of its own, since the order in which arguments are evaluated is the compiler's choice.
class Architect {
 public:
  explicit Architect(std::uint64_t seed) : draw_(seed) {
    input_ = {draw_.between(1, 3), draw_.among({1, 3, 3, 8, 16}), draw_.between(4, 14), draw_.between(4, 14)};
    made_.push_back({Symbol::variable("data").only_output(), input_});
  }

  Network build() {
    Maps last = made_.front();
    for (std::int64_t left = draw_.between(2, 5); left > 0; --left) last = block(last);
    std::vector<Entry> outputs = {draw_.one_in(3) ? head(last) : last.entry};
    // A value that also leaves the graph must survive whatever is fused around it.
    while (draw_.one_in(3)) outputs.push_back(draw_.among(made_).entry);
    return {Symbol(outputs), input_};
  }

 private:
  Symbol apply(std::string_view op, std::vector<Entry> inputs, Options options = {}) {
    return Symbol::apply(find_operator(op), text("n{}", nodes_++), std::move(options), std::move(inputs));
  }

  Maps maps(const Entry& entry) {
    const GraphTypes types = infer_types(Symbol({entry}), {{"data", TensorType{DType::float32, input_}}});
    return made_.emplace_back(entry, *types.outputs[0].type.shape);
  }

  Maps layer(std::string_view op, const std::vector<Maps>& inputs, Options options = {}) {
    std::vector<Entry> entries;
    entries.reserve(inputs.size());
    for (const Maps& input : inputs) entries.push_back(input.entry);
    return maps(apply(op, entries, std::move(options)).only_output());
  }

  std::int64_t width() { return draw_.among({3, 8, 12, 16, 16, 20, 32, 40}); }

  /// Any earlier value of that shape, which makes a fork.
  Maps relative_of(const Maps& x) {
    std::vector<Maps> alike = made_;
    std::erase_if(alike, [&](const Maps& other) { return other.shape != x.shape; });
    return draw_.among(alike);
  }

  Maps convolve(const Maps& x, std::int64_t filters, std::int64_t kernel, std::int64_t stride = 1,
                std::int64_t groups = 1) {
    const std::int64_t dilation = draw_.one_in(12) ? 2 : 1;
    return layer("Convolution", {x},
                 {{"num_filter", text("{}", filters)},
                  {"kernel", pair_of(kernel)},
                  {"stride", pair_of(stride)},
                  {"dilate", pair_of(dilation)},
                  {"pad", pair_of(kernel / 2 * dilation)},
                  {"num_group", text("{}", groups)},
                  {"no_bias", text("{}", draw_.one_in(2))}});
  }

  /// The statistics of a few values would magnify rounding without bound.
  Maps normalize(const Maps& x) {
    if (x.shape.count() < 8 * x.channels() || draw_.one_in(5)) return x;
    return layer("BatchNorm", {x},
                 {{"fix_gamma", text("{}", draw_.one_in(4))}, {"use_global_stats", text("{}", draw_.one_in(10))}});
  }

  Maps activate(const Maps& x) {
    switch (draw_.between(0, 9)) {
      case 0:
        return x;
      case 1:
        return layer("Activation", {x}, {{"act_type", draw_.among({"sigmoid", "tanh", "softrelu"})}});
      case 2:
        return layer("LeakyReLU", {x}, {{"act_type", draw_.among({"leaky", "prelu", "elu"})}});
      case 3:
        return layer("clip", {x}, {{"a_min", "0"}, {"a_max", draw_.among({"6", "0.75"})}});
      case 4:
        return layer("elemwise_mul", {x, layer(draw_.among({"sigmoid", "hard_sigmoid"}), {x})});
      default:
        return layer("relu", {x});
    }
  }

  Maps unit(const Maps& x, std::int64_t filters, std::int64_t stride = 1) {
    const std::int64_t kernel = draw_.among({1, 1, 3, 3, 3, 5});
    const bool is_grouped = x.channels() % 4 == 0 && filters % 4 == 0 && draw_.one_in(5);
    return activate(normalize(convolve(x, filters, kernel, stride, is_grouped ? 4 : 1)));
  }

  Maps pool(const Maps& x, std::int64_t stride) {
    return layer("Pooling", {x},
                 {{"kernel", "(3, 3)"},
                  {"pad", "(1, 1)"},
                  {"stride", pair_of(stride)},
                  {"pool_type", draw_.among({"max", "max", "avg"})},
                  {"count_include_pad", text("{}", draw_.one_in(2))}});
  }

  Maps average(const Maps& x) {
    return layer("Pooling", {x}, {{"kernel", "(1, 1)"}, {"global_pool", "true"}, {"pool_type", "avg"}});
  }

  Entry connect(const Entry& x, std::int64_t units) {
    return apply("FullyConnected", {x}, {{"num_hidden", text("{}", units)}}).only_output();
  }

  Maps excite(const Maps& x) {
    const Maps means = average(x);
    if (draw_.one_in(2)) {
      const Maps scales = convolve(layer("relu", {convolve(means, 4, 1)}), x.channels(), 1);
      return layer("broadcast_mul", {x, layer("sigmoid", {scales})});
    }
    const Entry hidden = apply("relu", {connect(means.entry, 4)}).only_output();
    const Entry scales = apply("sigmoid", {connect(hidden, x.channels())}).only_output();
    return layer("broadcast_mul", {x, maps(apply("Reshape", {scales}, {{"shape", "(0, 0, 1, 1)"}}).only_output())});
  }

  Maps sum(const Maps& left, const Maps& right) {
    return layer("elemwise_add", draw_.one_in(2) ? std::vector{left, right} : std::vector{right, left});
  }

  Maps residual(const Maps& x, std::int64_t stride) {
    const std::int64_t filters = draw_.one_in(2) ? x.channels() : width();
    Maps branch = unit(x, width(), stride);
    branch = normalize(convolve(branch, filters, draw_.among({1, 1, 3})));
    if (draw_.one_in(2)) branch = excite(branch);
    return activate(sum(branch, branch.shape == x.shape ? x : normalize(convolve(x, filters, 1, stride))));
  }

  Maps inverted_residual(const Maps& x, std::int64_t stride) {
    const std::int64_t expanded = draw_.among({16, 24, 36, 48});
    Maps y = activate(normalize(convolve(x, expanded, x.channels() < 8 ? 3 : 1)));
    y = activate(normalize(convolve(y, expanded, draw_.among({3, 3, 5}), stride, expanded)));
    if (draw_.one_in(5)) y = excite(y);
    y = normalize(convolve(y, draw_.one_in(2) ? x.channels() : width(), 1));
    return y.shape == x.shape ? sum(x, y) : y;
  }

  Maps branches(const Maps& x) {
    std::vector<Maps> parts;
    for (std::int64_t left = draw_.between(2, 3); left > 0; --left) {
      parts.push_back(draw_.one_in(4) ? relative_of(x) : draw_.one_in(3) ? pool(x, 1) : unit(x, width()));
    }
    return layer("Concat", parts, {{"dim", "1"}});
  }

  /// Cuts along any axis, changes a part, and joins the two again.
  Maps shuffle(const Maps& x) {
    const std::int64_t axis = draw_.among({0, 1, 1, 2, 3});
    if (x.shape[axis] < 2) return x;
    const std::string along = text("{}", axis);
    const std::string cut = text("{}", draw_.between(1, x.shape[axis] - 1));
    std::vector<Maps> parts;
    if (x.shape[axis] % 2 == 0 && draw_.one_in(2)) {
      const Symbol halves = apply("SliceChannel", {x.entry}, {{"axis", along}, {"num_outputs", "2"}});
      parts = {maps(halves.outputs()[1]), maps(halves.outputs()[0])};
    } else {
      parts = {layer("slice_axis", {x}, {{"axis", along}, {"begin", "0"}, {"end", cut}}),
               layer("slice_axis", {relative_of(x)}, {{"axis", along}, {"begin", cut}, {"end", "None"}})};
    }
    Maps& changed = parts[draw_.between(0, 1)];
    changed = draw_.one_in(2) ? unit(changed, changed.channels()) : activate(changed);
    return layer("Concat", parts, {{"dim", along}});
  }

  Maps arithmetic(Maps x) {
    for (std::int64_t left = draw_.among({1, 2, 3, 5, 20}); left > 0; --left) {
      const Maps other = relative_of(x);
      switch (draw_.between(0, 4)) {
        case 0:
          x = layer(draw_.among({"_mul_scalar", "_plus_scalar", "_rminus_scalar"}), {x}, {{"scalar", "0.75"}});
          break;
        case 1:
          x = layer(draw_.among({"elemwise_add", "elemwise_sub"}), {other, x});
          break;
        case 2:
          x = layer("elemwise_mul", {x, layer("tanh", {other})});
          break;
        case 3: {
          const Options shape = {{"__shape__", text("(1, {}, 1, 1)", x.channels())}};
          const Entry factors = Symbol::variable(text("n{}_gamma", nodes_), shape).only_output();
          x = maps(apply(draw_.among({"broadcast_mul", "broadcast_add"}), {x.entry, factors}).only_output());
          break;
        }
        default:
          x = activate(x);
      }
    }
    return x;
  }

  Maps block(const Maps& x) {
    const std::int64_t stride = draw_.one_in(4) ? 2 : 1;
    switch (draw_.between(0, 10)) {
      case 0:
      case 1:
        return residual(x, stride);
      case 2:
      case 3:
        return inverted_residual(x, stride);
      case 4:
        return branches(x);
      case 5:
        return shuffle(x);
      case 6:
        return arithmetic(unit(x, width()));
      case 7:
        return pool(unit(x, width()), stride);
      case 8:
        return arithmetic(x);
      case 9:  // As in a network that normalises before its convolutions.
        return sum(convolve(activate(normalize(x)), x.channels(), 3), x);
      default:
        return unit(x, width(), stride);
    }
  }

  Entry head(const Maps& x) {
    const Entry features = draw_.one_in(3) ? x.entry : average(x).entry;
    const Entry hidden = apply("relu", {connect(features, width())}).only_output();
    return apply("softmax", {connect(hidden, 5)}).only_output();
  }

  Draws draw_;
  Shape input_;
  std::vector<Maps> made_;
  int nodes_ = 0;
};

}  // namespace

Network random_network(std::uint64_t seed) { return Architect(seed).build(); }

NamedTensors random_values(const Network& network, std::uint64_t seed) {
  Draws draw(seed);
  NamedTensors values = {{"data", seeded(network.input, draw.bits())}};
  for (const auto& [name, type] : infer_types(network.symbol, {{"data", values[0].tensor.type()}}).variables) {
    if (name == "data") continue;
    const Shape& shape = *type.shape;
    const bool is_factor = name.ends_with("gamma") || name.ends_with("var");
    const double reach = shape.rank() > 1 ? std::sqrt(5.0 / static_cast<double>(shape.count(1, shape.rank()))) : 0.5;
    values.push_back(
        {name, seeded(shape, draw.bits(), DType::float32, is_factor ? 0.5 : -reach, is_factor ? 1.5 : reach)});
  }
  return values;
}

}  // namespace mxcore::test

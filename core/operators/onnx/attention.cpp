// Scaled dot-product attention, and the rotary embedding of positions that goes with it.
#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/operators/onnx/signature.h"
#include "core/operators/rules.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/matmul.h"
#include "core/primitives/movement.h"
#include "core/primitives/reduction.h"

namespace mxcore::onnx_operators {
namespace {

constexpr double never = -std::numeric_limits<double>::infinity();

enum Input : std::uint8_t { query, key, value, mask, past_key, past_value, key_counts };

/// [batch, heads, positions, width], from that or from [batch, positions, heads * width].
Value by_head(const Call& call, std::size_t input, std::string_view heads_attribute) {
  const Value x = call[input];
  expect_rank(text("{}", input), x, 3, 4);
  if (x.rank() == 4) return x;
  const std::int64_t heads = call.required_integer(heads_attribute);
  if (heads < 1 || x.shape()[2] % heads != 0) {
    fail("{} is {}, which does not divide {} features", heads_attribute, heads, x.shape()[2]);
  }
  return transpose(reshape(x, {x.shape()[0], x.shape()[1], heads, x.shape()[2] / heads}), {0, 2, 1, 3});
}

/// The reverse of `by_head`, for an input of this rank.
Value with_rank(Value x, std::int64_t rank) {
  if (rank == 4) return x;
  const Shape& shape = x.shape();
  return reshape(transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

/// Each head of keys or values, once for each of the heads of queries that share it.
Value shared_among(Value x, std::int64_t heads) {
  const Shape shape = x.shape();
  if (shape[1] == heads) return x;
  if (shape[1] == 0 || heads % shape[1] != 0) fail("{} heads of queries cannot share {} of keys", heads, shape[1]);
  const Value repeated = broadcast_to(reshape(x, with_axis(shape, 2, 1)), with_axis(shape, 2, heads / shape[1]));
  return reshape(repeated, with_extent(shape, 1, heads));
}

Value bias_unless(Value allowed, DType dtype) {
  return select(allowed, scalar(allowed.program(), dtype, 0), scalar(allowed.program(), dtype, never));
}

/// What the mask, the causal order, the window and the counts of keys add to the scores. None if there are none.
Value score_bias(const Call& call, const TensorType& scores) {
  Program& program = call.program();
  const std::int64_t queries = scores.shape[2];
  const std::int64_t keys = scores.shape[3];
  Value total;
  const auto add = [&](Value bias) { total = total ? total + bias : bias; };
  if (Value given = call[mask]) {
    expect_rank("attn_mask", given, 1, 4);
    given = given.dtype() == DType::boolean ? bias_unless(given, scores.dtype) : cast(given, scores.dtype);
    const std::int64_t last = given.rank() - 1;
    const std::int64_t lacking = keys - given.shape()[last];
    if (lacking > 0) {
      given = concat({given, full(program, {scores.dtype, with_extent(given.shape(), last, lacking)}, never)}, last);
    }
    add(given);
  }

  const Value key_positions = iota(program, DType::int64, keys);
  Value positions = along_axis(iota(program, DType::int64, queries), 0, 2);
  if (call[past_key]) positions = positions + static_cast<double>(call[past_key].shape()[2]);
  if (call[key_counts]) {
    const Value counts = along_axis(cast(call[key_counts], DType::int64), 0, 4);
    add(bias_unless(map(Function::less, key_positions, counts), scores.dtype));
    positions = positions + counts - static_cast<double>(queries);
  }
  const auto limit = [&](Value distance, std::int64_t most) {
    if (most >= 0) add(bias_unless(map(Function::less_equal, distance, static_cast<double>(most)), scores.dtype));
  };
  limit(positions - key_positions, call.integer("left_window_size"));
  limit(key_positions - positions, call.flag("is_causal") ? 0 : call.integer("right_window_size"));
  return total;
}

/// A query that may attend to no key gets weights of 0.
Value masked_softmax(Value scores, Value bias) {
  const Value is_open = map(Function::less, never, reduce(Reduction::maximum, bias, {bias.rank() - 1}));
  return softmax(select(is_open, scores, scalar_like(scores, 0)), 3) * is_open;
}

Values attend(const Call& call) {
  const Value queries = by_head(call, query, "q_num_heads");
  Value keys = by_head(call, key, "kv_num_heads");
  Value values = by_head(call, value, "kv_num_heads");
  if (!call[past_key] != !call[past_value]) fail("past_key and past_value must be given together");
  for (const Value past : {call[past_key], call[past_value]}) {
    if (past) expect_rank("past_key or past_value", past, 4, 4);
  }
  if (call[past_key]) keys = concat({call[past_key], keys}, 2);
  if (call[past_value]) values = concat({call[past_value], values}, 2);

  const DType dtype = queries.dtype();
  const auto wide = [&](Value x) { return cast(shared_among(x, queries.shape()[1]), working_dtype(dtype)); };
  const double scale = call.optional_real("scale").value_or(1 / std::sqrt(static_cast<double>(queries.shape()[3])));
  const Value products = matmul(wide(queries), wide(keys), {.right = true}) * scale;
  const double cap = call.real("softcap");
  const Value capped = cap > 0 ? map(Function::tanh, products / cap) * cap : products;
  const Value bias = score_bias(call, capped.type());
  const Value scores = bias ? capped + broadcast_to(bias, capped.shape()) : capped;
  const Value weights = bias ? masked_softmax(scores, bias) : softmax(scores, 3);

  const Values stages = {products, capped, scores, weights};
  const std::int64_t shown = call.integer("qk_matmul_output_mode");
  if (shown < 0 || shown >= std::ssize(stages)) fail("qk_matmul_output_mode is {}, expected 0 to 3", shown);
  return {with_rank(cast(matmul(weights, wide(values)), dtype), call[query].rank()), keys, values,
          cast(stages[shown], dtype)};
}

Values rotate(const Call& call) {
  const Value x = by_head(call, 0, "num_heads");
  const std::int64_t width = x.shape()[3];
  const std::int64_t rotated = call.flag("rotary_embedding_dim") ? call.integer("rotary_embedding_dim") : width;
  if (rotated < 0 || rotated > width || rotated % 2 != 0) fail("cannot rotate {} of {} features", rotated, width);
  if (call[3]) expect_rank("position_ids", call[3], 2, 2);
  const std::int64_t half = rotated / 2;
  const auto table = [&](std::size_t input) {
    expect_rank(text("{}", input), call[input], call[3] ? 2 : 3, call[3] ? 2 : 3);
    const Value cache = call[input];
    const Value rows = call[3] ? gather(cache, checked_from_front(call[3], cache.shape()[0]), 0) : cache;
    return reshape(rows, {rows.shape()[0], 1, x.shape()[2], half});
  };
  const bool interleaved = call.flag("interleaved");
  Ranges first = whole_ranges(x.shape());
  Ranges second = first;
  first[3] = {0, half, interleaved ? 2 : 1};
  second[3] = interleaved ? Range{1, half, 2} : Range{half, half};
  const Value cosine = table(1);
  const Value sine = table(2);
  const Value real = slice(x, first);
  const Value imaginary = slice(x, second);
  const Value turned = slice_update(slice_update(x, first, (real * cosine) - (imaginary * sine)), second,
                                    (real * sine) + (imaginary * cosine));
  return {with_rank(turned, call[0].rank())};
}

}  // namespace

Signatures attention() {
  // The softmax is never computed in fewer than 32 bits, whatever `softmax_precision` asks for.
  const Attributes attending = {{"is_causal", 0},
                                {"kv_num_heads", OptionalInt()},
                                {"left_window_size", -1},
                                {"q_num_heads", OptionalInt()},
                                {"qk_matmul_output_mode", 0},
                                {"right_window_size", -1},
                                {"scale", std::optional<double>()},
                                {"softcap", 0.0},
                                {"softmax_precision", OptionalInt()}};
  const Attributes rotating = {{"interleaved", 0}, {"num_heads", OptionalInt()}, {"rotary_embedding_dim", 0}};
  return {
      {"Attention", "Q K V attn_mask? past_key? past_value? nonpad_kv_seqlen?", attending, attend, Sketch::samples, 4},
      {"RotaryEmbedding", "X cos_cache sin_cache position_ids?", rotating, rotate, Sketch::type},
  };
}

}  // namespace mxcore::onnx_operators

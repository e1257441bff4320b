#include "tests/core/operators/row.h"

namespace mxcore::table {
namespace {

using enum DType;

Operand matrix() { return tensor({2, 3}, {1, 2, 3, 4, 5, 6}); }

// clang-format off
Rows reshaping() {
  const Operand block = seeded({2, 3, 4});
  const Reals six = {1, 2, 3, 4, 5, 6};
  return {
      {"Reshape", "by hand", "shape=(3,-1)", {matrix()}, equals(tensor({3, 2}, six))},
      {"Reshape", "copying", "shape=(-1,0,2)", {block}, has_shape({4, 3, 2})},
      {"Reshape", "copying the rest", "shape=(1,-2,1)", {seeded({1, 3, 4})}, has_shape({1, 3, 4, 1})},
      {"Reshape", "merging", "shape=(-3,0)", {block}, has_shape({6, 4})},
      {"Reshape", "splitting", "shape=(0,0,-4,-1,2)", {block}, has_shape({2, 3, 2, 2})},
      {"Reshape", "inferring after a split", "shape=(-4,1,2,-1)", {block}, has_shape({1, 2, 12})},
      {"Reshape", "inferring after the rest", "shape=(1,-2,-1)", {block}, has_shape({1, 3, 4, 2})},
      {"Reshape", "from the right", "shape=(-1,0) reverse=True", {block}, has_shape({6, 4})},
      {"Reshape", "the old form", "target_shape=(0,8)", {block}, has_shape({3, 8})},
      {"Reshape", "the old form keeping the batch", "target_shape=(7,0) keep_highest=True", {block}, has_shape({2, 12})},
      {"Reshape", "the new form wins", "shape=(24,) target_shape=(0,0)", {block}, has_shape({24})},
      {"Reshape", "an empty batch, copied", "shape=(0,-1)", {seeded({0, 3, 4})}, has_shape({0, 12})},
      {"Reshape", "an empty batch, inferred", "shape=(-1,6)", {seeded({0, 3, 4})}, has_shape({0, 6})},
      {"Reshape", "another count", "shape=(5,-1)", {block},
       fails_with(R"(data ("a") is float64[2, 3, 4]: cannot reshape it to (5, -1): the numbers of elements differ)")},
      {"Reshape", "too few elements", "shape=(0,3)", {block}, fails_with("the numbers of elements differ")},
      {"Reshape", "elements from nowhere", "shape=(2,3)", {seeded({0, 3})}, fails_with("the numbers of elements differ")},
      {"Reshape", "two to infer", "shape=(-1,-1)", {block}, fails_with("only one extent can be inferred")},
      {"Reshape", "too many to copy", "shape=(0,0,-3)", {block}, fails_with("more axes than the input has")},
      {"Reshape", "a cut split", "shape=(-4,2)", {block}, fails_with("-4 needs two extents after it")},
      {"Reshape", "a split by 0", "shape=(-4,-1,0,-2)", {block}, fails_with("-4 needs two positive extents")},
      {"Reshape", "an uneven split", "shape=(0,-4,2,-1,0)", {block}, fails_with("an extent of 3 cannot be split into (2, -1)")},
      {"Reshape", "an overflow", "shape=(4294967296,4294967296,-1)", {block}, fails_with("too many elements")},
      {"Reshape", "no shape", "", {block}, fails_with("\"shape\" (ints) is required")},
      {"Flatten", "by hand", "", {tensor({1, 2, 3}, six)}, equals(tensor({1, 6}, six))},
      {"Flatten", "a vector", "", {seeded({5})}, has_shape({5, 1})},
      {"Flatten", "empty batch", "", {seeded({0, 3, 4})}, has_shape({0, 12})},
      {"expand_dims", "by hand", "axis=-1", {matrix()}, equals(tensor({2, 3, 1}, six))},
      {"expand_dims", "no such axis", "axis=3", {matrix()}, fails_with("axis 3 is out of range")},
      {"squeeze", "by hand", "", {tensor({1, 6, 1}, six)}, equals(list(six))},
      {"squeeze", "one axis", "axis=-1", {seeded({1, 3, 1})}, has_shape({1, 3})},
      {"squeeze", "keeps an axis", "", {seeded({1, 1})}, has_shape({1})},
      {"squeeze", "a long axis", "axis=1", {block}, fails_with("axis 1 cannot be dropped")},
      {"reshape_like", "by hand", "", {matrix(), seeded({6}).as(int32)}, equals(list(six))},
      {"reshape_like", "some axes", "lhs_begin=-1 rhs_end=2", {seeded({5, 6}), block}, has_shape({5, 2, 3})},
      {"reshape_like", "another count", "", {matrix(), block}, fails_with("[2, 3] cannot become [2, 3, 4]")},
      {"reshape_like", "no such axes", "lhs_end=3", {matrix(), block}, fails_with("has no axes from 0 to 3")},
  };
}

Rows rearranging() {
  const Operand block = seeded({2, 3, 5});
  const Operand column = tensor({2, 1}, {1, 2});
  const Expectation repeated = equals(tensor({2, 3}, {1, 1, 1, 2, 2, 2})).with_gradient({3, 3});
  return {
      {"transpose", "by hand", "", {matrix()}, equals(tensor({3, 2}, {1, 4, 2, 5, 3, 6}))},
      {"transpose", "negative axes", "axes=(-1,0,1)", {block}, has_shape({5, 2, 3})},
      {"transpose", "empty batch", "", {seeded({0, 3})}, has_shape({3, 0})},
      {"transpose", "too few axes", "axes=(1,0)", {block}, fails_with("axes = (1, 0) does not list 3 axes")},
      {"transpose", "an axis twice", "axes=(1,1,0)", {block}, fails_with("axis 1 occurs twice")},
      {"SwapAxis", "by hand", "dim2=1", {matrix().as(int8)}, equals(tensor({3, 2}, {1, 4, 2, 5, 3, 6}).as(int8))},
      {"SwapAxis", "odd sizes", "dim1=-1 dim2=1", {block}, has_shape({2, 5, 3})},
      {"reverse", "by hand", "axis=-1", {matrix()}, equals(tensor({2, 3}, {3, 2, 1, 6, 5, 4}))},
      {"reverse", "all axes, as np.flip(x) is saved", "axis=None", {matrix()}, equals(tensor({2, 3}, {6, 5, 4, 3, 2, 1}))},
      {"reverse", "odd sizes", "axis=(0,2)", {block}, has_shape({2, 3, 5})},
      {"reverse", "empty batch", "axis=(0,1)", {seeded({0, 3})}, has_shape({0, 3})},
      {"reverse", "no such axis", "axis=3", {block}, fails_with("axis 3 is out of range")},
      {"broadcast_to", "by hand", "shape=(0,3)", {column}, repeated},
      {"broadcast_to", "a long axis", "shape=(4,3)", {column}, fails_with("axis 0 cannot be broadcast to 4")},
      {"broadcast_to", "another rank", "shape=(1,2,3)", {column}, fails_with("another number of axes")},
      {"broadcast_axis", "by hand", "axis=-1 size=3", {column}, repeated},
      {"broadcast_axis", "too few sizes", "axis=(0,1) size=3", {column}, fails_with("differ in length")},
      {"broadcast_like", "by hand", "", {column, matrix()}, repeated},
      {"broadcast_like", "some axes", "lhs_axes=(1,) rhs_axes=(-2,)", {column, block}, repeated},
      {"broadcast_like", "axes of one side", "lhs_axes=(1,)", {column, block}, fails_with("must both be None")},
      {"Concat", "by hand", "", {column, matrix()}, equals(tensor({2, 4}, {1, 1, 2, 3, 2, 4, 5, 6}))},
      {"Concat", "odd sizes", "dim=-1", {block, seeded({2, 3, 0}), seeded({2, 3, 2})}, has_shape({2, 3, 7})},
      {"Concat", "empty batch", "", {seeded({0, 2}), seeded({0, 3})}, has_shape({0, 5})},
      {"Concat", "other extents", "dim=0", {column, matrix()},
       fails_with(R"(input arg1 ("b") is float64[2, 3], expected float64[?, 1], because inputs may differ only along axis 0)")},
      {"SliceChannel", "by hand", "num_outputs=3 squeeze_axis=True", {matrix()}, equal({list({1, 4}), list({2, 5}), list({3, 6})})},
      {"SliceChannel", "a vector", "num_outputs=2 axis=0 squeeze_axis=True", {list({7, 8})}, equal({list({7}), list({8})})},
      {"SliceChannel", "odd sizes", "num_outputs=2 axis=-1", {seeded({3, 10})}, equal({seeded({3, 5}), seeded({3, 5})})},
      {"SliceChannel", "uneven parts", "num_outputs=2", {matrix()}, fails_with("cannot be split into 2 equal parts")},
      {"SliceChannel", "long parts", "num_outputs=1 squeeze_axis=True", {matrix()}, fails_with("as squeeze_axis needs")},
  };
}

Rows slicing() {
  const Operand block = seeded({2, 3, 5});
  return {
      {"slice", "by hand", "begin=(1,-2) end=(None,99)", {matrix()}, equals(tensor({1, 2}, {5, 6})).with_gradient({0, 0, 0, 0, 1, 1})},
      {"slice", "backwards", "begin=(None,None) end=(None,None) step=(-1,-2)", {matrix()}, equals(tensor({2, 2}, {6, 4, 3, 1}))},
      {"slice", "the largest step", "begin=(9,) end=(-9,) step=(-9223372036854775808,)", {matrix()}, equals(tensor({1, 3}, {4, 5, 6}))},
      {"slice", "odd sizes", "begin=(0,2,1) end=(2,0,5) step=(None,-1,3)", {block}, has_shape({2, 2, 2})},
      {"slice", "nothing", "begin=(0,2) end=(2,1)", {block}, has_shape({2, 0, 5})},
      {"slice", "a step of 0", "begin=(0,) end=(1,) step=(0,)", {block}, fails_with("cannot be 0")},
      {"slice", "unpaired bounds", "begin=(0,0) end=(1,)", {block}, fails_with("have 2, 1 and 0 entries")},
      {"slice", "too many axes", "begin=(0,0,0) end=(1,1,1)", {matrix()}, fails_with("the slice has 3 axes")},
      {"slice_axis", "by hand", "axis=-1 begin=-2 end=None", {matrix()}, equals(tensor({2, 2}, {2, 3, 5, 6}))},
      {"slice_axis", "odd sizes", "axis=2 begin=1 end=-1", {block}, has_shape({2, 3, 3})},
      {"slice_axis", "empty batch", "axis=0 begin=0 end=None", {seeded({0, 3})}, has_shape({0, 3})},
      {"slice_axis", "past the end", "axis=1 begin=1 end=4", {block},
       fails_with("begin = 1 and end = 4 name no part of axis 1, whose extent is 3")},
      {"slice_like", "by hand", "", {matrix(), seeded({1, 2})}, equals(tensor({1, 2}, {1, 2}))},
      {"slice_like", "some axes", "axes=(-2,)", {block, seeded({9, 2})}, has_shape({2, 2, 5})},
      {"slice_like", "a longer model", "", {matrix(), seeded({1, 4})}, fails_with("longer along axis 1")},
      {"_slice_assign", "by hand", "begin=(0,None) end=(1,None) step=(1,-2)", {matrix(), tensor({1, 2}, {8, 9})},
       equals(tensor({2, 3}, {9, 2, 8, 4, 5, 6}))},
      {"_slice_assign", "odd sizes", "begin=(1,1) end=(2,3)", {block, seeded({1, 2, 5})}, has_shape({2, 3, 5})},
      {"_slice_assign", "another shape", "begin=(1,) end=(2,)", {block, seeded({3, 5})}, fails_with("the shape of the slice")},
      {"_slice_assign_scalar", "by hand", "scalar=9 begin=(None,1) end=(None,2)", {matrix()},
       equals(tensor({2, 3}, {1, 9, 3, 4, 9, 6})).with_gradient({1, 0, 1, 1, 0, 1})},
      {"_slice_assign_scalar", "nothing", "scalar=9 begin=(1,) end=(1,)", {matrix()}, equals(matrix())},
  };
}

Rows creation() {
  return {
      {"_zeros", "by hand", "shape=(1,2) ctx=cpu(0)", {}, equals(tensor({1, 2}, {0, 0}).as(float32))},
      {"_zeros", "an extent that nothing settles", "shape=(0,2)", {}, fails_with("cannot be worked out")},
      {"_ones", "by hand", "shape=2 dtype=bool", {}, equals(list({1, 1}).as(boolean))},
      {"_full", "by hand", "shape=2 value=-1.5 dtype=float64", {}, equals(list({-1.5, -1.5}))},
      {"_full", "an overflow", "shape=(4294967296,4294967296) value=1", {}, fails_with("too many elements")},
      {"_arange", "only a limit", "start=3", {}, equals(list({0, 1, 2}).as(float32))},
      {"_arange", "repeating downwards", "start=5 stop=2 step=-2 repeat=2 dtype=int32", {}, equals(list({5, 5, 3, 3}).as(int32))},
      {"_arange", "nothing", "start=3 stop=1", {}, equals(list({}).as(float32))},
      {"_arange", "a step of 0", "start=3 step=0", {}, fails_with("never reaches the limit")},
      {"_arange", "no end", "start=0 stop=inf", {}, fails_with("too many elements")},
      {"_random_uniform", "no spread", "low=2 high=2 shape=2", {}, equals(list({2, 2}).as(float32))},
      {"_random_normal", "no spread", "loc=-1 scale=0 shape=2 dtype=float64", {}, equals(list({-1, -1}))},
      {"_random_normal", "a negative deviation", "scale=-1 shape=2", {}, fails_with("expected at least 0")},
  };
}
// clang-format on

}  // namespace

Rows movement_rows() {
  Rows rows;
  for (const Rows& family : {reshaping(), rearranging(), slicing(), creation()}) {
    rows.insert(rows.end(), family.begin(), family.end());
  }
  return rows;
}

}  // namespace mxcore::table

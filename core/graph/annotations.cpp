#include "core/graph/annotations.h"

#include "core/base/error.h"

namespace mxcore {
namespace {

/// MXNet writes an unknown extent as 0, and an unknown rank as the empty tuple; or, in NumPy mode, as -1 and None.
std::optional<Shape> declared_shape(std::string_view word, bool is_literal) {
  if (trim(word) == "None") return std::nullopt;
  const std::optional<OptionalInts> extents = Spelling<OptionalInts>::parse(word);
  const auto refuse = [&] { fail("\"__shape__\" is {}, expected extents such as \"(0, 3, 224, 224)\"", quote(word)); };
  if (!extents || std::ssize(*extents) > max_rank) refuse();
  if (extents->empty() && !is_literal) return std::nullopt;
  Shape shape;
  for (const std::optional<std::int64_t>& each : *extents) {
    const std::int64_t extent = each.value_or(unknown);
    if (extent < unknown) refuse();
    shape.push_back(extent == 0 && !is_literal ? unknown : extent);
  }
  return shape;
}

std::optional<DType> declared_dtype(std::string_view word) {
  const std::optional<std::int64_t> code = parse_integer(word);
  if (code == unknown) return std::nullopt;
  const std::optional<DType> dtype = code ? dtype_from_code(*code) : dtype_from_name(word);
  if (!dtype) fail("\"__dtype__\" is {}, expected a dtype's code or name, such as \"0\" or \"float32\"", quote(word));
  return dtype;
}

}  // namespace

PartialType declared_type(const Options& attributes) {
  PartialType type;
  if (const auto shape = attributes.find("__shape__"); shape != attributes.end()) {
    type.shape = declared_shape(shape->second, attributes.contains(literal_shape_key));
  }
  if (const auto dtype = attributes.find("__dtype__"); dtype != attributes.end()) {
    type.dtype = declared_dtype(dtype->second);
  }
  return type;
}

}  // namespace mxcore

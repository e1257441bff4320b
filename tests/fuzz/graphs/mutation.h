// Changes to a graph that keep its file well formed, since few changes to bytes get past the parser.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/formats/onnx/messages.h"

namespace mxcore::fuzz {

// Each gives nothing for an input that it cannot parse.
std::string mutated_symbol(std::string_view input, std::uint32_t seed);
std::string mutated_onnx(std::string_view input, std::uint32_t seed);

std::string bytes_of(const onnx::ModelProto& model);

}  // namespace mxcore::fuzz

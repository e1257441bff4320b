// ONNX files, read into and written from plain messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/formats/onnx/messages.h"
#include "core/formats/onnx/wire.h"

namespace mxcore::onnx {

/// Whether the name ends in ".onnx", in any case.
bool is_onnx_path(std::string_view path);

/// Reads a model with all its tensors. Any bytes are safe: those that are no model fail with Fault::bad_file, naming
/// the file. External data is read only by relative paths that stay within the folder of `path`. A symbolic link there
/// may not lead out of it, or, if `path` is itself a link, out of the nearest folder that also holds its target.
ModelProto read_model_file(const std::string& path);
/// The same for a file's contents, which cannot refer to external data.
ModelProto read_model_bytes(std::string_view bytes);

/// Protobuf's readers refuse a larger message.
inline constexpr std::uint64_t largest_message = (std::uint64_t{1} << 31U) - 1;

/// The whole of a model as one message, which borrows the elements of its tensors.
WireWriter encode_model(const ModelProto& model);

/// Writes a model whole or not at all. If it would exceed `limit` bytes, its large tensors go to a second file beside
/// it, "<path>.data".
void write_model_file(const ModelProto& model, const std::string& path, std::uint64_t limit = largest_message);

}  // namespace mxcore::onnx

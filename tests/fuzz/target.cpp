#include "tests/fuzz/target.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "core/base/error.h"

namespace mxcore::fuzz {
namespace {

class ProcessFolder {
 public:
  ProcessFolder() : path_((std::filesystem::temp_directory_path() / "mxcore-fuzz-XXXXXX").string()) {
    expect(::mkdtemp(path_.data()) != nullptr, "a temporary folder can be made");
  }
  ProcessFolder(const ProcessFolder&) = delete;
  ProcessFolder& operator=(const ProcessFolder&) = delete;
  ~ProcessFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

bool is_printable(std::string_view message) {
  const auto is_control = [](char byte) { return (byte >= 0 && byte < ' ' && byte != '\n') || byte == '\x7f'; };
  return is_utf8(message) && std::ranges::none_of(message, is_control);
}

bool attempt_allowing(bool (*is_allowed)(Fault), const std::function<void()>& body) {
  try {
    body();
    return true;
  } catch (const Error& error) {
    if (!is_allowed(error.fault())) {
      throw std::logic_error(text("fault {}: {}", static_cast<int>(error.fault()), std::string_view(error.what())));
    }
    if (!is_printable(error.what())) throw std::logic_error("a message is not printable: " + quote(error.what()));
    return false;
  }
}

}  // namespace

Targets all_targets() {
  Targets all;
  for (const auto group :
       {graph_targets, array_targets, states_targets, record_targets, table_targets, image_targets}) {
    for (const Target& target : group()) all.push_back(target);
  }
  return all;
}

bool attempt(const std::function<void()>& body) {
  return attempt_allowing([](Fault fault) { return fault != Fault::internal; }, body);
}

bool attempt_reading(const std::function<void()>& body) {
  return attempt_allowing([](Fault fault) { return fault == Fault::bad_file || fault == Fault::unsupported; }, body);
}

void expect(bool holds, std::string_view claim) {
  if (!holds) throw std::logic_error(text("it does not hold that {}", claim));
}

std::string scratch_path(std::string_view name) {
  static const ProcessFolder folder;
  return text("{}/{}", folder.path(), name);
}

std::string scratch_file(std::string_view name, std::string_view bytes) {
  std::string path = scratch_path(name);
  // Some file systems put a file on the disk at once if it was emptied and written again.
  std::filesystem::remove(path);
  expect((std::ofstream(path, std::ios::binary) << bytes << std::flush).good(), "a temporary file can be written");
  return path;
}

}  // namespace mxcore::fuzz

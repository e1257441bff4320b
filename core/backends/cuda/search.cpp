#include "core/backends/cuda/search.h"

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/process.h"
#include "core/base/shared_library.h"
#include "core/base/text.h"

namespace mxcore::cuda {
namespace {

using Folders = std::vector<std::string>;

/// Relative entries are left out, so that the working folder never decides what code is loaded.
Folders listed_in(const char* variable) {
  const std::string list = environment_variable(variable).value_or("");
  Folders folders;
  for (const std::string_view folder : split(list, ':')) {
    if (folder.starts_with('/')) folders.emplace_back(folder);
  }
  return folders;
}

/// A folder that may not be read holds nothing for us.
std::vector<std::string> names_in(const std::string& folder) {
  try {
    return list_folder(folder);
  } catch (const Error&) {
    return {};
  }
}

void add_packages_below(const std::string& prefix, Folders& folders) {
  for (const std::string& libraries : {prefix + "/lib/", prefix + "/local/lib/"}) {
    for (const std::string& name : names_in(libraries)) {
      if (!name.starts_with("python3")) continue;
      for (const char* packages : {"/site-packages", "/dist-packages"}) folders.push_back(libraries + name + packages);
    }
  }
}

/// Where Python's packages are, first those that libcore was installed among. C and Java programs use them too.
Folders package_folders() {
  Folders folders;
  for (std::string folder = own_folder(); folder.size() > 1; folder = folder_of(folder)) {
    if (folder.ends_with("/site-packages") || folder.ends_with("/dist-packages")) folders.push_back(folder);
  }
  for (const std::string& folder : listed_in("PYTHONPATH")) folders.push_back(folder);
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    for (const std::string& prefix : listed_in(variable)) add_packages_below(prefix, folders);
  }
  for (const std::string& home : listed_in("HOME")) add_packages_below(home + "/.local", folders);
  for (const std::string& programs : listed_in("PATH")) {
    if (is_file(programs + "/python3")) add_packages_below(programs + "/..", folders);
  }
  return folders;
}

}  // namespace

Folders plugin_folders() {
  Folders folders = {own_folder()};
  for (const std::string& packages : package_folders()) folders.push_back(packages + "/mxcore_cuda");
  return folders;
}

Folders library_folders() {
  Folders folders = listed_in("LD_LIBRARY_PATH");
  for (const std::string& packages : package_folders()) {
    for (const std::string& name : names_in(packages + "/nvidia")) {
      folders.push_back(text("{}/nvidia/{}/lib", packages, name));
    }
  }
  Folders toolkits;
  for (const char* variable : {"CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX"}) {
    for (const std::string& prefix : listed_in(variable)) toolkits.push_back(prefix);
  }
  toolkits.emplace_back("/usr/local/cuda");
  for (const std::string& toolkit : toolkits) {
    for (const char* below : {"/lib64", "/lib"}) folders.push_back(toolkit + below);
  }
  return folders;
}

}  // namespace mxcore::cuda

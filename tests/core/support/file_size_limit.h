#pragma once

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <cstddef>

namespace mxcore::test {

/// While it lives, a write fails if it takes any file of this process past `bytes`, as on a disk that fills up.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(std::size_t bytes) {
    EXPECT_EQ(getrlimit(RLIMIT_FSIZE, &usual_), 0);
    const rlimit tight{bytes, usual_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &tight), 0);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &usual_);
    EXPECT_EQ(std::signal(SIGXFSZ, handler_), SIG_IGN);
  }

 private:
  rlimit usual_{};
  void (*handler_)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

}  // namespace mxcore::test

// Handles that free themselves, and checks of statuses, for the tests of the C interface.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mxcore/mxcore.h>

#include <string>
#include <vector>

namespace owned {

template <class Handle, void (*free_handle)(Handle*)>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { reset(); }

  operator Handle*() const { return handle_; }
  /// Where a call puts its result. Any earlier one is freed.
  Handle** out() {
    reset();
    return &handle_;
  }
  void reset() {
    free_handle(handle_);
    handle_ = nullptr;
  }

 private:
  Handle* handle_ = nullptr;
};

using Batch = Owned<core_batch, core_batch_free>;
using Bytes = Owned<core_bytes, core_bytes_free>;
using Initializer = Owned<core_initializer, core_initializer_free>;
using Iterator = Owned<core_iterator, core_iterator_free>;
using Metric = Owned<core_metric, core_metric_free>;
using Model = Owned<core_model, core_model_free>;
using Optimizer = Owned<core_optimizer, core_optimizer_free>;
using Predictor = Owned<core_predictor, core_predictor_free>;
using Strings = Owned<core_strings, core_strings_free>;
using Symbol = Owned<core_symbol, core_symbol_free>;
using Tensor = Owned<core_tensor, core_tensor_free>;
using Tensors = Owned<core_tensors, core_tensors_free>;
using Trainer = Owned<core_trainer, core_trainer_free>;
using Types = Owned<core_types, core_types_free>;
using Writer = Owned<core_record_writer, core_record_writer_free>;

inline testing::AssertionResult ok(core_status status) {
  return status == CORE_OK ? testing::AssertionSuccess() : testing::AssertionFailure() << core_last_error();
}

inline testing::AssertionResult refused(core_status status, const std::string& cause,
                                        core_status expected = CORE_INVALID_ARGUMENT) {
  const std::string message = core_last_error();
  if (status == expected && message.find(cause) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ", last error: " << message;
}

/// The strings that a function such as core_symbol_outputs gives.
template <class Call, class... Arguments>
std::vector<std::string> listed(Call call, const Arguments&... arguments) {
  Strings strings;
  EXPECT_TRUE(ok(call(arguments..., strings.out())));
  int64_t count = 0;
  EXPECT_TRUE(ok(core_strings_count(strings, &count)));
  std::vector<std::string> result;
  for (int64_t index = 0; index < count; ++index) {
    const char* text = "";
    EXPECT_TRUE(ok(core_strings_get(strings, index, &text)));
    result.emplace_back(text);
  }
  return result;
}

/// Fails a test that leaves a handle behind.
class NoLeaks : public testing::Test {
  void TearDown() override { EXPECT_EQ(core_live_handles(), live_); }

  int64_t live_ = core_live_handles();
};

}  // namespace owned

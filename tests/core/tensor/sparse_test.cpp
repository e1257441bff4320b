#include "core/tensor/sparse.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <thread>
#include <vector>

namespace mxcore::test {
namespace {

constexpr std::int64_t extent = 16;

/// Its first `rows` rows are ones.
Tensor ones_above(std::int64_t rows) {
  std::vector<float> values(extent * extent);
  std::fill_n(values.begin(), rows * extent, 1.0F);
  return Tensor::of(values, {extent, extent});
}

// Each write has another number of entries than the last, so it makes new values, and a reader sees one write whole.
TEST(Sparse, AReaderSurvivesAWriterOnAnotherThread) {
  for (const Storage storage : {Storage::row_sparse, Storage::csr}) {
    const Tensor shared = with_storage(ones_above(1), storage);
    const std::jthread writer([&](const std::stop_token& stop) {
      for (std::int64_t turn = 0; !stop.stop_requested(); ++turn) {
        if (turn % 5 == 0) shared.set_zero();
        shared.copy_from(ones_above(2 + (turn % 9)));
      }
    });
    for (int turn = 0; turn < 300; ++turn) {
      for (const Tensor& seen : {shared, shared.clone(), slice_rows(shared, 0, extent)}) {
        const std::vector<float> values = seen.to_vector<float>();
        ASSERT_EQ(values, ones_above(std::ranges::count(values, 1.0F) / extent).to_vector<float>());
      }
    }
  }
}

}  // namespace
}  // namespace mxcore::test

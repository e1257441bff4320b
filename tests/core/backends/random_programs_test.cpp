#include "tests/core/support/random_programs.h"

#include "core/base/text.h"
#include "tests/core/backends/judge.h"

namespace mxcore::test {
namespace {

TEST(RandomPrograms, MatchTheReference) {
  const Tensors inputs = random_program_inputs();
  for (std::uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(text("seed {}", seed));
    const Builder builder = random_program(seed);
    expect_like_reference(builder, inputs, 1e-4);
    expect_like_reference(with_gradients(builder), inputs, 1e-4);
  }
}

}  // namespace
}  // namespace mxcore::test

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "core/operators/registry.h"
#include "tests/core/operators/row.h"

namespace mxcore::table {
namespace {

class Table : public testing::TestWithParam<std::string> {};

TEST_P(Table, Holds) {
  bool has_values = false;
  for (const Row& row : all_rows()) {
    if (row.op != GetParam()) continue;
    check(row);
    for (const Operand& output : row.expectation.outputs) has_values = has_values || output.values;
  }
  EXPECT_TRUE(has_values) << "every operator needs a row whose result was worked out by hand";
}

INSTANTIATE_TEST_SUITE_P(Operators, Table, testing::ValuesIn(operator_names()),
                         [](const auto& instance) { return instance.param; });

TEST(Operators, EveryRowIsRun) {
  std::set<std::string> named;
  for (const Row& row : all_rows()) named.insert(row.op);
  EXPECT_THAT(named, testing::IsSubsetOf(operator_names()));
}

}  // namespace
}  // namespace mxcore::table

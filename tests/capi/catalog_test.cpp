#include <string>

#include "tests/capi/owned.h"

namespace {

using namespace owned;
using testing::AllOf;
using testing::HasSubstr;

class Catalog : public NoLeaks {};

std::string described(const char* kind, const std::string& name) {
  return listed(core_describe, kind, name.c_str()).at(0);
}

TEST_F(Catalog, DescribesEverythingThatItLists) {
  for (const char* kind : {"operator", "initializer", "optimizer", "schedule", "metric", "iterator", "object"}) {
    const std::vector<std::string> names = listed(core_list, kind);
    EXPECT_FALSE(names.empty()) << kind;
    for (const std::string& name : names) {
      EXPECT_THAT(described(kind, name), AllOf(testing::StartsWith("{\"name\":\"" + name + "\",\"aliases\":["),
                                               HasSubstr("\"options\":["), Not(HasSubstr("\"summary\":\"\""))));
    }
  }
}

TEST_F(Catalog, GivesDefaultsChoicesAndInputs) {
  EXPECT_THAT(described("optimizer", "Adam"), HasSubstr(R"("default":"0.001","choices":[])"));
  EXPECT_THAT(described("schedule", "cosine"),
              AllOf(HasSubstr(R"("default":null)"), HasSubstr(R"("choices":["linear","constant"])")));
  EXPECT_THAT(described("object", "trainer"), HasSubstr(R"({"name":"fixed","type":"strings")"));
  EXPECT_THAT(described("object", "checkpoint_plan"), HasSubstr(R"({"name":"every_steps")"));
  EXPECT_THAT(described("object", "replicas"), HasSubstr(R"({"name":"loss_scale_period")"));
  EXPECT_THAT(
      described("operator", "SoftmaxOutput"),
      HasSubstr(R"("inputs":[{"name":"data","role":"data"},{"name":"label","role":"label"}],"variadic":false)"));
  EXPECT_THAT(described("operator", "Concat"), HasSubstr(R"("inputs":[],"variadic":true)"));
}

TEST_F(Catalog, RefusesUnknownKindsAndNames) {
  Strings strings;
  EXPECT_TRUE(refused(core_list("optimiser", strings.out()), "unknown kind \"optimiser\"; there are \"operator\""));
  EXPECT_TRUE(refused(core_describe("optimizer", "adan", strings.out()), "did you mean \"adam\""));
  EXPECT_TRUE(refused(core_list(nullptr, strings.out()), "\"kind\" is NULL"));
  EXPECT_TRUE(refused(core_describe("metric", nullptr, strings.out()), "\"name\" is NULL"));
}

}  // namespace

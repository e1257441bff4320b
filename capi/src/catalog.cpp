// What can be made by name, and with which options.
#include <string>
#include <string_view>
#include <utility>

#include "capi/src/handles.h"
#include "core/base/registry.h"
#include "core/data/images/preprocessing.h"
#include "core/data/iterator.h"
#include "core/formats/json_document.h"
#include "core/formats/model_file.h"
#include "core/formats/profile_report.h"
#include "core/kvstore/compression.h"
#include "core/kvstore/job.h"
#include "core/operators/registry.h"
#include "core/optimize/initializer.h"
#include "core/optimize/schedule.h"
#include "core/optimize/update_rule.h"
#include "core/predict/predictor.h"
#include "core/train/checkpoint_plan.h"
#include "core/train/data_parallel.h"
#include "core/train/measure.h"
#include "core/train/trainer.h"
#include "mxcore/common.h"

using namespace mxcore;
using namespace mxcore::capi;

namespace {

/// Lets the settings of objects that are not made by name stand in a Registry.
struct AnySettings {
  virtual ~AnySettings() = default;
  virtual void declare(Fields& fields) = 0;
};

template <class Settings>
struct SettingsOf final : AnySettings {
  void declare(Fields& fields) override { settings.declare(fields); }
  Settings settings;
};

const Registry<AnySettings>& objects() {
  static const Registry<AnySettings> registry = [] {
    Registry<AnySettings> all("object");
    all.add<SettingsOf<PredictorSettings>>("predictor", "Runs a model for inference.");
    all.add<SettingsOf<RunSettings>>("executor", "Runs a graph forwards and backwards on bound tensors.");
    all.add<SettingsOf<TrainerSettings>>("trainer", "Trains a graph's weights, and saves and resumes checkpoints.");
    all.add<SettingsOf<CheckpointPlan>>("checkpoint_plan", "When a trainer's checkpoints are due, and how many stay.");
    all.add<SettingsOf<DataParallel::Settings>>("replicas", "Trains several executors of one graph as one.");
    all.add<SettingsOf<JobSettings>>("kvstore", "Keeps tensors in step between devices and ranks.");
    all.add<SettingsOf<StoreCompressionSettings>>("gradient_compression", "The form in which a store's pushes travel.");
    all.add<SettingsOf<RunSettings>>("invoke", "Runs one operator at once.");
    all.add<SettingsOf<ModelLoadOptions>>("model_load", "Opens a checkpoint as a model.");
    all.add<SettingsOf<ModelSaveOptions>>("model_save", "Writes a model as a checkpoint.");
    all.add<SettingsOf<DecodeOptions>>("image_decode", "Decodes a JPEG, PNG, WebP or BMP file.");
    all.add<SettingsOf<EncodeOptions>>("image_encode", "Encodes an image as a JPEG or PNG file.");
    all.add<SettingsOf<ResizeOptions>>("image_resize", "Resizes an image.");
    all.add<SettingsOf<PadOptions>>("image_pad", "Gives an image a border.");
    all.add<SettingsOf<Preprocessing>>("preprocessing", "Makes a model's input from an encoded image.");
    all.add<SettingsOf<ProfileTableOptions>>("profiler_table", "Sums what a profiler has recorded.");
    return all;
  }();
  return registry;
}

std::string json_list(Strings words) {
  for (std::string& word : words) word = json_quoted(word);
  return "[" + join(words, ",") + "]";
}

std::string members_of(const Description& description) {
  Strings options;
  for (const FieldInfo& field : description.options) {
    options.push_back(text(R"({{"name":{},"type":{},"summary":{},"default":{},"choices":{}}})", json_quoted(field.name),
                           json_quoted(field.type), json_quoted(field.summary),
                           field.default_value ? json_quoted(*field.default_value) : "null", json_list(field.choices)));
  }
  return text(R"("name":{},"aliases":{},"summary":{},"options":[{}])", json_quoted(description.name),
              json_list(description.aliases), json_quoted(description.summary), join(options, ","));
}

const char* role_name(Role role) {
  switch (role) {
    case Role::parameter:
      return "parameter";
    case Role::auxiliary:
      return "auxiliary";
    case Role::label:
      return "label";
    case Role::data:
      break;
  }
  return "data";
}

std::string describe_operator(std::string_view name) {
  const OperatorDefinition& definition = find_operator(name);
  Strings inputs;
  for (const InputSlot& slot : definition.inputs) {
    inputs.push_back(text(R"({{"name":{},"role":{}}})", json_quoted(slot.name), json_quoted(role_name(slot.role))));
  }
  return text(R"({},"inputs":[{}],"variadic":{})", members_of(definition.description), join(inputs, ","),
              !definition.count_attribute.empty());
}

struct Kind {
  std::string_view name;
  Strings (*list)();
  /// The members of a JSON object.
  std::string (*describe)(std::string_view name);
};

template <auto Registered>
constexpr Kind registry_kind(std::string_view kind) {
  return {kind, [] { return Registered().names(); },
          [](std::string_view name) { return members_of(Registered().describe(name)); }};
}

constexpr Kind kinds[] = {
    {"operator", [] { return operator_names(); }, describe_operator},
    registry_kind<initializers>("initializer"),
    registry_kind<update_rules>("optimizer"),
    registry_kind<schedules>("schedule"),
    registry_kind<measures>("metric"),
    registry_kind<iterators>("iterator"),
    registry_kind<objects>("object"),
};

const Kind& find_kind(const std::string& name) {
  Strings names;
  for (const Kind& kind : kinds) {
    if (kind.name == name) return kind;
    names.emplace_back(kind.name);
  }
  fail("unknown kind {}; there are {}", quote(name), quote_all(names));
}

}  // namespace

core_status core_list(const char* kind, core_strings** names) {
  return guard([&] {
    auto& list = result(names, "names");
    list = new core_strings(find_kind(read_text(kind, "kind")).list());
  });
}

core_status core_describe(const char* kind, const char* name, core_strings** json) {
  return guard([&] {
    auto& description = result(json, "json");
    const std::string members = find_kind(read_text(kind, "kind")).describe(read_text(name, "name"));
    description = new core_strings(Strings{"{" + members + "}"});
  });
}

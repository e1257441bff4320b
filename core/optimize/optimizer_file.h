// An optimizer's state as a section of a `.states` file.
#pragma once

#include <string>
#include <string_view>

#include "core/optimize/optimizer.h"
#include "core/optimize/states_file.h"

namespace mxcore {

inline constexpr std::string_view optimizer_tag = "optimizer";

Section optimizer_section(const OptimizerState& state);
OptimizerState read_optimizer_section(const StatesFile& file);
OptimizerState read_optimizer_section(SectionReader reader);

/// A file with that section alone. One that is saved appears whole or not at all.
void write_optimizer_state(const OptimizerState& state, const ByteSink& sink);
void save_optimizer_state(const Optimizer& optimizer, const std::string& path);
void save_optimizer_state(const OptimizerState& state, const std::string& path);
/// From such a file, or from a checkpoint's.
OptimizerState read_optimizer_state(const std::string& path);
void load_optimizer_state(Optimizer& optimizer, const std::string& path);

}  // namespace mxcore

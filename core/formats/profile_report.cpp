#include "core/formats/profile_report.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "core/base/file.h"
#include "core/base/process.h"
#include "core/base/text.h"

namespace mxcore {
namespace {

/// The sum over some steps.
struct Line {
  void add(const ProfiledStep& step) {
    calls += static_cast<double>(step.calls);
    seconds += step.seconds;
    flops += step.flops * static_cast<double>(step.calls);
  }

  std::string phase;
  std::string name;
  double calls = 0;
  double seconds = 0;
  double flops = 0;
};

/// A step's name without its sizes and attributes, but with any words in brackets at its end, which name the kernel.
std::string family_of(std::string_view step) {
  std::string family(trim(step.substr(0, step.find_first_of(",[("))));
  const std::size_t bracket = step.rfind(" (");
  if (bracket != std::string_view::npos && step.ends_with(')') && step[bracket + 2] >= 'A')
    family += step.substr(bracket);
  return family;
}

std::string name_in_table(const ProfiledStep& step, std::string_view by) {
  if (by == "phase") return {};
  if (by == "kernel") return family_of(step.kernel);
  return step.node.empty() ? step.kernel : text("{}: {}", quote(step.node), step.kernel);
}

std::vector<Line> lines_of(std::span<const ProfiledStep> steps, std::string_view by) {
  std::vector<Line> lines;
  std::map<std::pair<std::string, std::string>, std::size_t> positions;
  for (const ProfiledStep& step : steps) {
    const std::string name = name_in_table(step, by);
    const std::size_t position =
        by == "step" ? lines.size() : positions.try_emplace({step.phase, name}, lines.size()).first->second;
    if (position == lines.size()) lines.push_back({step.phase, name});
    lines[position].add(step);
  }
  if (by == "kernel") std::ranges::stable_sort(lines, std::greater(), &Line::seconds);
  return lines;
}

std::string json_string(std::string_view word) {
  const bool is_text = is_utf8(word);
  std::string result = "\"";
  for (const char letter : word) {
    const unsigned code = static_cast<unsigned char>(letter);
    if (code < 0x20 || letter == '"' || letter == '\\' || (code >= 0x80 && !is_text)) {
      result += text("\\u{:04x}", code);
    } else {
      result += letter;
    }
  }
  return result + '"';
}

double microseconds(std::chrono::nanoseconds time) { return std::chrono::duration<double, std::micro>(time).count(); }

}  // namespace

void ProfileTableOptions::declare(Fields& fields) {
  fields.optional("by", by, "What a line sums.").one_of({"step", "kernel", "phase"});
  fields.optional("runs", runs, "Divides the times and the calls, to give those of one run.").at_least(1);
}

std::string profile_table(std::span<const ProfiledStep> steps, const ProfileTableOptions& options) {
  Line total{"total", {}};
  for (const ProfiledStep& step : steps) total.add(step);
  std::vector<Line> lines = lines_of(steps, options.by);
  lines.push_back(total);

  const auto runs = static_cast<double>(options.runs);
  std::string table = text("{:>10} {:>6} {:>8} {:>7}  {:<8}  {}\n", "ms", "%", "GFLOP/s", "calls", "phase",
                           options.by == "phase" ? std::string() : options.by);
  for (const auto& [phase, name, calls, seconds, flops] : lines) {
    const std::string speed = flops > 0 && seconds > 0 ? text("{:.1f}", flops / seconds / 1e9) : "";
    const double share = total.seconds > 0 ? 100 * seconds / total.seconds : 0;
    table += text("{:10.3f} {:6.1f} {:>8} {:7g}  {}\n", seconds * 1e3 / runs, share, speed, calls / runs,
                  name.empty() ? phase : text("{:<8}  {}", phase, name));
  }
  return table;
}

void save_chrome_trace(const Profile& profile, const std::string& path) {
  std::vector<std::string> beginnings;
  std::int64_t calls = 0;
  for (const ProfiledStep& step : profile.steps) {
    calls += step.calls;
    beginnings.push_back(
        text(R"({{"ph":"X","pid":{},"name":{},"cat":{},"args":{{"node":{},"kernel":{},"device":{},"flops":{}}})",
             process_id(), json_string(step.node.empty() ? family_of(step.kernel) : step.node), json_string(step.phase),
             json_string(step.node), json_string(step.kernel), json_string(step.device), step.flops));
  }
  AtomicFile file(path);
  std::string piece = text(R"({{"displayTimeUnit":"ms","otherData":{{"calls_left_out":{}}},"traceEvents":[)",
                           calls - std::ssize(profile.calls));
  for (std::string_view separator = "\n"; const ProfiledCall& call : profile.calls) {
    piece += text(R"({}{},"tid":{},"ts":{:.3f},"dur":{:.3f}}})", std::exchange(separator, ",\n"), beginnings[call.step],
                  call.thread, microseconds(call.start), microseconds(call.duration));
    if (piece.size() > std::size_t{1} << 20U) file.write(std::exchange(piece, {}));
  }
  file.write(piece + "\n]}\n");
  file.commit();
}

}  // namespace mxcore

#include "core/train/ranks.h"

#include <new>
#include <utility>

#include "core/base/error.h"
#include "core/kvstore/job.h"
#include "core/optimize/states_file.h"

namespace mxcore {
namespace {

/// A byte that is 0 or a Fault, and then the result or the error's message.
std::string attempt(const std::function<std::string()>& make) {
  try {
    return '\0' + make();
  } catch (const Error& error) {
    return static_cast<char>(error.fault()) + std::string(error.what());
  } catch (const std::bad_alloc&) {
    return static_cast<char>(Fault::out_of_memory) + std::string("out of memory");
  }
}

/// A message is limited in size, and every rank holds a few copies of it.
constexpr std::size_t piece_bytes = std::size_t{1} << 22U;

/// On rank `to`, the `bytes` of rank `from`; elsewhere nothing.
std::string pass_on(Collective& ranks, std::string_view purpose, std::string_view bytes, int from, int to) {
  std::string whole;
  for (std::size_t sent = 0;; sent += piece_bytes) {
    const Strings pieces = ranks.all_gather(purpose, ranks.rank() == from ? bytes.substr(sent, piece_bytes) : "");
    if (ranks.rank() == to) whole += pieces[from];
    if (pieces[from].size() < piece_bytes) return whole;
  }
}

}  // namespace

Ranks::Ranks(std::shared_ptr<Collective> collective) : collective_(std::move(collective)) {
  if (size() == 1) collective_.reset();
}

Ranks Ranks::launched() { return Ranks(launched_ranks() > 1 ? join_job() : nullptr); }

Strings Ranks::exchange(std::string_view purpose, const std::function<std::string()>& make) const {
  if (!collective_) return {make()};
  Strings results = collective_->all_gather(purpose, attempt(make));
  for (int from = 0; std::string& result : results) {
    const char fault = result.at(0);
    result.erase(0, 1);
    if (fault != 0) fail(static_cast<Fault>(fault), "rank {}: {}", from, result);
    ++from;
  }
  return results;
}

void Ranks::agree(std::string_view purpose, const std::function<void()>& work) const {
  exchange(purpose, [&] {
    work();
    return std::string();
  });
}

void Ranks::expect_same(std::string_view purpose, const Options& facts) const {
  const Strings all = exchange(purpose, [&] {
    SectionWriter writer;
    for (const auto& fact : facts) writer.string(fact.second);
    return std::string(writer.bytes());
  });
  for (std::size_t other = 1; other < all.size(); ++other) {
    SectionReader first(all[0], purpose);
    SectionReader second(all[other], purpose);
    for (const auto& fact : facts) {
      const std::string_view expected = first.string();
      const std::string_view found = second.string();
      if (found == expected) continue;
      fail("the ranks disagree about {}: rank 0 has {}, but rank {} has {}", fact.first, expected, other, found);
    }
  }
}

Strings Ranks::collect(std::string_view purpose, std::string bytes) const {
  Strings all(1);
  for (int from = 1; from < size(); ++from) all.push_back(pass_on(*collective_, purpose, bytes, from, 0));
  if (!is_first()) return {};
  all[0] = std::move(bytes);
  return all;
}

std::string Ranks::deal(std::string_view purpose, const Strings& parts) const {
  std::string own = is_first() ? parts.at(0) : "";
  for (int to = 1; to < size(); ++to) {
    std::string part = pass_on(*collective_, purpose, is_first() ? parts.at(to) : std::string_view(), 0, to);
    if (to == rank()) own = std::move(part);
  }
  return own;
}

}  // namespace mxcore

#pragma once

#include <memory>
#include <string_view>

#include "core/data/iterator.h"
#include "tests/fuzz/target.h"

namespace mxcore::fuzz {

/// Opens an iterator and takes its first few batches. Says whether all that went well, and there were any.
inline bool take_batches(std::string_view iterator_name, const Options& options) {
  constexpr int most_batches = 4;
  int taken = 0;
  const bool went_well = attempt([&] {
    const std::unique_ptr<Iterator> iterator = create_iterator(iterator_name, options);
    while (taken < most_batches && iterator->next()) ++taken;
  });
  return went_well && taken > 0;
}

}  // namespace mxcore::fuzz

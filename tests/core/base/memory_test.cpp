#include "core/base/memory.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include "core/base/error.h"
#include "core/base/weight_heap.h"

namespace mxcore::test {
namespace {

/// Full of one byte, which nothing else may overwrite.
struct Block {
  Block(std::size_t size, int value) : memory(static_cast<char*>(allocate_host(size))), bytes(size), filling(value) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory) % memory_alignment, 0U);
    std::memset(memory, filling, bytes);
  }

  void release() const {
    EXPECT_TRUE(*memory == static_cast<char>(filling) && std::memcmp(memory, memory + 1, bytes - 1) == 0) << bytes;
    release_host(memory, bytes);
  }

  char* memory;
  std::size_t bytes;
  int filling;
};

TEST(WeightHeap, BlocksOfAnyOriginKeepTheirContents) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<Block> blocks;
  const auto churn = [&](int turns) {
    for (int turn = 0; turn < turns; ++turn) {
      blocks.emplace_back((std::size_t{1} << (14 + (random() % 8))) + (random() % 3) - 1, turn);
      if (random() % 3 == 0) continue;
      std::swap(blocks[random() % blocks.size()], blocks.back());
      blocks.back().release();
      blocks.pop_back();
    }
  };
  churn(60);
  {
    WeightHeap outer;
    churn(200);
    {
      WeightHeap inner;
      churn(60);
    }
    churn(60);
  }
  churn(60);
  std::ranges::for_each(blocks, &Block::release);
}

// Under a sanitizer nothing is mapped.
#ifndef MXCORE_SANITIZED
bool is_mapped(void* page) {
  unsigned char resident = 0;
  return ::mincore(page, 1, &resident) == 0;
}

TEST(WeightHeap, JoinsWhatIsFreedAndReturnsItInTheEnd) {
  constexpr std::size_t bytes = std::size_t{4} << 20U;
  char* first = nullptr;
  {
    WeightHeap heap;
    first = static_cast<char*>(allocate_host(bytes));
    void* const second = allocate_host(bytes);
    release_host(first, bytes);
    release_host(second, bytes);
    EXPECT_EQ(allocate_host(bytes + 1), first);
    EXPECT_THROW(allocate_host(SIZE_MAX - 1), Error);
  }
  EXPECT_TRUE(is_mapped(first + bytes));
  EXPECT_FALSE(is_mapped(first + bytes + 4096));
  EXPECT_FALSE(is_mapped(first + (2 * bytes)));
  release_host(first, bytes + 1);
  EXPECT_FALSE(is_mapped(first + bytes));
}
#endif

}  // namespace
}  // namespace mxcore::test

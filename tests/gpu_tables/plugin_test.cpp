// The plug-in's table, used directly: what every plug-in must do, and how the test plug-in exposes misuse.
#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "core/backends/cuda/gpu.h"
#include "core/backends/cuda/kernels/divisor.h"
#include "core/base/shape.h"
#include "core/primitives/function.h"
#include "tests/gpu_tables/gpu_test.h"

namespace mxcore::test {
namespace {

using cuda::check;
using testing::Each;
using testing::HasSubstr;

constexpr std::size_t count = 1100;
constexpr std::size_t bytes = count * sizeof(float);

/// A stream, with an array on its device and a pinned one.
struct Lane {
  explicit Lane(int device_index, float value = 0) : device(device_index) {
    void* pinned = nullptr;
    check(table.create_stream(device, 0, &stream));
    check(table.allocate(device, bytes, &memory));
    check(table.allocate_pinned(bytes, &pinned));
    host = {static_cast<float*>(pinned), count};
    std::ranges::fill(host, value);
  }
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() {
    table.synchronize_stream(stream);
    table.destroy_stream(stream);
    table.release(device, memory);
    table.release_pinned(host.data());
  }

  void upload() const { check(table.upload(stream, memory, host.data(), bytes)); }

  std::vector<float> read() const {
    check(table.download(stream, host.data(), memory, bytes));
    check(table.synchronize_stream(stream));
    return {host.begin(), host.end()};
  }

  /// Doubles `length` elements in place, from `first` on.
  void double_up(std::size_t first = 0, std::int64_t length = count) {
    if (!kernel) {
      core_cuda_chain chain{.formula = {.input_count = 1, .operation_count = 1, .output_count = 1, .outputs = {1}},
                            .rank = 1,
                            .extents = {length},
                            .strides = {{1}}};
      chain.formula.operations[0].function = static_cast<std::uint8_t>(Function::add);
      const core_cuda_options options{};
      core_cuda_kernel_facts facts{};
      core_cuda_kernel* made = nullptr;
      check(table.create_kernel(device, CORE_CUDA_CHAIN, &chain, &options, &made, &facts));
      kernel.reset(made, table.destroy_kernel);
    }
    void* const address = static_cast<float*>(memory) + first;
    const core_cuda_operands operands{&address, &address, 1, 1};
    check(table.launch(kernel.get(), stream, &operands));
  }

  void follow(const Lane& other) const {
    core_cuda_event* event = nullptr;
    check(table.record_event(other.stream, &event));
    check(table.follow_event(stream, event));
    table.destroy_event(event);
  }

  const core_cuda& table = cuda::plugin();
  int device;
  core_cuda_stream* stream = nullptr;
  void* memory = nullptr;
  std::span<float> host;
  std::shared_ptr<core_cuda_kernel> kernel;
};

core_cuda_device_facts device_facts() {
  core_cuda_device_facts facts{};
  check(cuda::plugin().describe_device(0, &facts));
  return facts;
}

using Plugin = GpuTest;

TEST_F(Plugin, OrdersStreamsByEvents) {
  Lane source(0, 3);
  const Lane target(cuda::gpu_count() - 1);
  source.upload();
  source.double_up();
  target.follow(source);
  check(target.table.copy(target.stream, target.memory, source.memory, source.device, bytes));
  source.follow(target);
  source.double_up();
  EXPECT_THAT(target.read(), Each(6));
  EXPECT_THAT(source.read(), Each(12));
}

TEST_F(Plugin, RunsAGraphOnlyWhenItIsLaunched) {
  Lane lane(0, 1);
  lane.upload();
  lane.double_up();
  core_cuda_graph* graph = nullptr;
  check(lane.table.begin_capture(lane.stream));
  lane.double_up();
  check(lane.table.end_capture(lane.stream, &graph));
  EXPECT_THAT(lane.read(), Each(2));
  for (int turn = 0; turn < 3; ++turn) check(lane.table.launch_graph(graph, lane.stream));
  lane.table.destroy_graph(graph);
  EXPECT_THAT(lane.read(), Each(16));
}

TEST_F(Plugin, KeepsAChainWithinItsElementsAtAnyAddress) {
  for (const std::size_t first : {0, 1, 2, 4}) {
    for (const std::int64_t length : {1, 6, 513, 1024, 1027}) {
      Lane lane(0);
      std::iota(lane.host.begin(), lane.host.end(), 1.0F);
      std::vector<float> expected(lane.host.begin(), lane.host.end());
      for (float& value : std::span(expected).subspan(first, length)) value *= 2;
      lane.upload();
      lane.double_up(first, length);
      EXPECT_EQ(lane.read(), expected) << length << " from " << first;
    }
  }
}

TEST_F(Plugin, SumsAndBroadcastsAmongDevices) {
  if (cuda::gpu_count() < 2 || device_facts().nccl_version == 0) GTEST_SKIP() << "it needs two GPUs and NCCL";
  const core_cuda& table = cuda::plugin();
  const Lane lanes[] = {Lane(0, 1), Lane(1, 10)};
  const int devices[] = {0, 1};
  char id[CORE_CUDA_GROUP_ID_SIZE];
  core_cuda_communicator* members[2];
  check(table.create_group_id(id));
  check(table.create_communicators(id, 2, 0, 2, devices, members));
  const auto together = [&](const std::function<int(core_cuda_communicator*, const Lane&)>& collective) {
    check(table.begin_collectives());
    for (const Lane& lane : lanes) check(collective(members[lane.device], lane));
    check(table.end_collectives());
  };
  for (const Lane& lane : lanes) lane.upload();
  together(
      [&](auto* member, const Lane& lane) { return table.all_reduce(member, lane.stream, lane.memory, count, 0); });
  for (const Lane& lane : lanes) EXPECT_THAT(lane.read(), Each(11));
  check(table.zero(lanes[0].stream, lanes[0].memory, bytes));
  together([&](auto* member, const Lane& lane) { return table.broadcast(member, lane.stream, lane.memory, bytes, 1); });
  for (const Lane& lane : lanes) EXPECT_THAT(lane.read(), Each(11));
  for (core_cuda_communicator* const member : members) table.destroy_communicator(member);
}

class TestPlugin : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    if (device_facts().capability != 0) GTEST_SKIP() << "it is about the test plug-in";
  }
};

TEST_F(TestPlugin, WorksOnlyOnTheStreamThatIsWaitedFor) {
  const Lane source(0, 3);
  const Lane target(0);
  source.upload();
  check(target.table.copy(target.stream, target.memory, source.memory, 0, bytes));
  EXPECT_THAT(target.read(), Each(testing::IsNan())) << "no event orders the copy after the upload";
  std::ranges::fill(source.host, 4.0F);
  EXPECT_THAT(source.read(), Each(4)) << "the upload reads when its stream gets there";
}

TEST_F(TestPlugin, RefusesMemoryOfAnotherKind) {
  const Lane lane(0);
  const Lane other(1);
  const core_cuda& table = lane.table;
  const std::vector<float> ordinary(count);
  EXPECT_EQ(table.upload(lane.stream, lane.memory, ordinary.data(), bytes), CORE_CUDA_FAILED);
  EXPECT_THAT(table.last_error(), HasSubstr("not in pinned memory"));
  EXPECT_EQ(table.zero(lane.stream, other.memory, bytes), CORE_CUDA_FAILED);
  EXPECT_EQ(table.zero(lane.stream, lane.memory, bytes + 1), CORE_CUDA_FAILED);
  EXPECT_THAT(table.last_error(), HasSubstr("not in the memory of device 0"));
}

TEST_F(TestPlugin, RefusesAWaitWithinACapture) {
  const Lane lane(0);
  core_cuda_graph* graph = nullptr;
  check(lane.table.begin_capture(lane.stream));
  EXPECT_EQ(lane.table.synchronize_stream(lane.stream), CORE_CUDA_FAILED);
  EXPECT_EQ(lane.table.end_capture(lane.stream, &graph), CORE_CUDA_FAILED);
  EXPECT_EQ(lane.table.synchronize_stream(lane.stream), CORE_CUDA_OK);
}

// No table has a tensor as large as these numbers.
TEST_F(TestPlugin, DividesOnBothSidesOf31Bits) {
  constexpr std::int64_t limit = std::int64_t{1} << 31U;
  const Ints numbers = {
      1, 2, 3, 7, 641, 65535, 65536, 65537, (limit / 2) + 1, limit - 2, limit - 1, limit, (limit * 5) + 3};
  for (const std::int64_t divisor : numbers) {
    for (const std::int64_t near : numbers) {
      for (const std::int64_t number :
           {near, near / divisor * divisor, std::max(near / divisor * divisor, divisor) - 1}) {
        const cuda::Division parts = cuda::Divisor(divisor).divide(number);
        EXPECT_EQ(parts.quotient, number / divisor) << number << " / " << divisor;
        EXPECT_EQ(parts.remainder, number % divisor) << number << " % " << divisor;
      }
    }
  }
}

}  // namespace
}  // namespace mxcore::test

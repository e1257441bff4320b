#include "core/tensor/sparse.h"

#include "core/executor/executor.h"
#include "core/optimize/optimizer.h"
#include "tests/core/support/deferred_device.h"
#include "tests/core/support/tensors.h"

namespace mxcore {
namespace {

Entry variable(const std::string& name, Options attributes = {}) {
  return Symbol::variable(name, std::move(attributes)).only_output();
}

/// Looks "ids" up in the table, and multiplies the CSR matrix "features" by it.
Symbol two_uses_of_a_table() {
  const auto apply = [](std::string_view op, Options attributes, std::vector<Entry> inputs) {
    return Symbol::apply(find_operator(op), "", std::move(attributes), std::move(inputs)).only_output();
  };
  const Entry table = variable("table_weight");
  const Entry vectors =
      apply("Embedding", {{"input_dim", "50"}, {"output_dim", "2"}, {"sparse_grad", "1"}}, {variable("ids"), table});
  const Entry product = apply("dot", {}, {variable("features", {{"__storage_type__", "2"}}), table});
  return Symbol({apply("make_loss", {}, {apply("elemwise_mul", {}, {vectors, product})})});
}

/// Also checks that the steps never wait for the device.
Tensor trained_table(Device& device, GradientRequest request) {
  const Tensor table = test::seeded({50, 2}).on(device);
  const Tensor features =
      make_sparse(Storage::csr, {3, 50},
                  {test::seeded({4}), Tensor::of(Ints{4, 30, 7, 49}, {4}), Tensor::of(Ints{0, 2, 2, 4}, {4})});
  const Tensor ids = Tensor::of(Ints{7, 1, 7}, {3}).on(device);
  Executor executor(two_uses_of_a_table(),
                    {.values = {{"table_weight", table}, {"ids", ids}},
                     .types = {{"features", features.type()}},
                     .requests = {{"table_weight", request}}},
                    {.device = to_string(device)});
  Optimizer optimizer("adam", {{"wd", "0.1"}, {"clip_global_norm", "0.5"}});

  const std::int64_t waits = test::deferred_waits();
  for (int step = 0; step < 3; ++step) {
    find_tensor(executor.values(), "features")->copy_from(features);
    executor.forward(true);
    executor.backward();
    optimizer.update({{"table_weight", table}}, executor.gradients());
  }
  EXPECT_EQ(test::deferred_waits(), waits);
  EXPECT_EQ(stored_parts(executor.gradients()[0].tensor).indices.to_vector<std::int64_t>(), (Ints{1, 4, 7, 30, 49}));
  return table;
}

TEST(Sparse, AStepWaitsForNoDeviceAndGivesTheResultOfTheCpu) {
  for (const GradientRequest request : {GradientRequest::write, GradientRequest::add}) {
    const Tensor on_cpu = trained_table(cpu(), request);
    EXPECT_TRUE(test::is_close(trained_table(test::deferred_device(), request).on(cpu()), on_cpu, 1e-7));
    EXPECT_FALSE(test::is_close(on_cpu, test::seeded({50, 2}), 1e-4));
  }
}

TEST(Sparse, ConversionsAndSelectionsWorkOnAnotherDevice) {
  const Tensor dense = test::tensor({3, 2}, {0, 1, 0, 0, 2, 3}).on(test::deferred_device());
  for (const Storage storage : {Storage::row_sparse, Storage::csr}) {
    const Tensor sparse = padded_for_plans(with_storage(dense, storage));
    EXPECT_EQ(stored_parts(sparse).indices.count(), storage == Storage::csr ? 3 : 2);
    EXPECT_EQ(to_dense(sparse).to_vector<double>(), dense.to_vector<double>());
    EXPECT_EQ(select_rows(sparse, {2, 1, 2}).to_vector<double>(), (Reals{2, 3, 0, 0, 2, 3}));
  }
  const Tensor rows = retain_rows(dense, test::tensor({3}, {2, 1, 2}));
  EXPECT_EQ(current_parts(rows).indices.to_vector<std::int64_t>(), (Ints{1, 2}));
  EXPECT_EQ(store_all_rows(rows).to_vector<double>(), (Reals{0, 0, 0, 0, 2, 3}));
}

}  // namespace
}  // namespace mxcore

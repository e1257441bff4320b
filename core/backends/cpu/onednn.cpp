// oneDNN does not survive an allocation that fails, so `expect_headroom` goes before whatever has it make something.
#include "core/backends/cpu/onednn.h"

#include <algorithm>
#include <oneapi/dnnl/dnnl_threadpool.hpp>
#include <set>
#include <string>
#include <utility>

#include "core/backends/cpu/onednn_errors.h"
#include "core/backends/cpu/strided_copy.h"
#include "core/base/error.h"
#include "core/base/exhaustion.h"
#include "core/base/exit.h"
#include "core/base/thread_pool.h"
#include "core/primitives/flops.h"
#include "core/primitives/rewrite.h"

namespace mxcore::cpu_kernels {
namespace {

const dnnl::engine& engine() {
  // Never destroyed, since a host's finalizers may free plans after static destructors have run.
  static const auto* const shared = [] {
    dnnl_set_verbose(0);  // By default it prints the descriptors that it refuses.
    return new dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return *shared;
}

void check(dnnl_status_t status) {
  if (status == dnnl_success) return;
  if (status == dnnl_out_of_memory) fail(Fault::out_of_memory, "out of memory in oneDNN");
  fail(Fault::internal, "oneDNN failed with status {}", static_cast<int>(status));
}

dnnl::reorder::primitive_desc describe_reorder(const Scheduler& scheduler, const Descriptor& from, const Descriptor& to,
                                               const dnnl::primitive_attr& attributes) {
  const dnnl::engine& cpu = engine_for(scheduler);
  return {cpu, from, cpu, to, attributes};
}

}  // namespace

/// oneDNN's view of our thread pool. It reports the count that the plan asked for, which fixes how oneDNN divides its
/// work, and so its results, however many threads really run.
class OneDnnStream final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit OneDnnStream(int threads)
      : threads_(threads), stream_(dnnl::threadpool_interop::make_stream(engine(), this)) {}

  static const std::shared_ptr<OneDnnStream>& of(Scheduler& scheduler) {
    std::shared_ptr<OneDnnStream>& stream = scheduler.onednn_stream();
    if (!stream) stream = std::make_shared<OneDnnStream>(scheduler.threads());
    return stream;
  }

  void execute(const dnnl::primitive& primitive, std::span<const dnnl_exec_arg_t> arguments) const {
    check(dnnl_threadpool_interop_set_max_concurrency(threads_));
    check(dnnl_primitive_execute(primitive.get(), stream_.get(), static_cast<int>(arguments.size()), arguments.data()));
  }

  int get_num_threads() const override { return threads_; }
  bool get_in_parallel() const override { return in_parallel_region(); }
  void parallel_for(int shares, const std::function<void(int, int)>& body) override {
    parallel_shares(threads_, shares, [&](std::int64_t share) { body(static_cast<int>(share), shares); });
  }
  std::uint64_t get_flags() const override { return 0; }
  void wait() override {}

 private:
  int threads_;
  dnnl::stream stream_;
};

namespace {

/// oneDNN makes static tables when a sort of kernel is first asked for. `exit` must not destroy them before it has
/// waited for the plans that are being made.
void keep_tables_until_plans_are_made(const dnnl::primitive_desc_base& description) {
  std::string sort = text("{} {} {}", static_cast<int>(description.get_kind()), description.impl_info_str(),
                          description.get_primitive_attr().get_post_ops().len());
  auto lock = lock_shared_state();
  static auto* const seen = new std::set<std::string>;
  const bool is_new = seen->insert(std::move(sort)).second;
  lock.unlock();
  if (is_new) renew_exit_handler();
}

dnnl::primitive create_primitive(const dnnl::primitive_desc_base& description) {
  expect_headroom();
  try {
    dnnl::primitive primitive(description.get());
    keep_tables_until_plans_are_made(description);
    return primitive;
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) throw;
    fail(Fault::unsupported, "oneDNN cannot make its kernel {} for these sizes", description.impl_info_str());
  }
}

/// The kernel of a step: its arguments are the step's reads, and then its writes.
class PrimitiveCall {
 public:
  PrimitiveCall(Scheduler& scheduler, const dnnl::primitive_desc_base& description)
      : stream_(OneDnnStream::of(scheduler)), primitive_(create_primitive(description)) {}

  void add_argument(int name, const Descriptor& descriptor) {
    memories_.emplace_back(descriptor, engine(), nullptr);
    arguments_.push_back({name, memories_.back().get()});
  }

  void operator()(Addresses reads, Addresses writes) const {
    if (!has_run_) expect_headroom();  // Some kernels generate their code only now.
    has_run_ = true;
    auto argument = arguments_.begin();
    for (const Addresses addresses : {reads, writes}) {
      for (void* const address : addresses) check(dnnl_memory_set_data_handle((argument++)->memory, address));
    }
    stream_->execute(primitive_, arguments_);
  }

 private:
  std::shared_ptr<OneDnnStream> stream_;
  dnnl::primitive primitive_;
  std::vector<dnnl::memory> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
  mutable bool has_run_ = false;
};

Tensor pack(Scheduler& scheduler, const Tensor& weights, const Descriptor& plain, const Descriptor& wanted) {
  const Tensor packed = Tensor::empty({DType::uint8, {static_cast<std::int64_t>(wanted.get_size())}}, weights.device());
  PrimitiveCall reorder(scheduler, describe_reorder(scheduler, plain, wanted, {}));
  reorder.add_argument(DNNL_ARG_FROM, plain);
  reorder.add_argument(DNNL_ARG_TO, wanted);
  reorder(std::array{weights.address()}, std::array{packed.address()});
  return packed;
}

/// For each position along an axis of a blocked layout, what it adds to an element's offset.
Ints offsets_along(const Descriptor& layout, std::size_t axis) {
  const Ints blocks = layout.get_inner_blks();
  const Ints blocked_axes = layout.get_inner_idxs();
  const std::int64_t outer_stride = layout.get_strides()[axis];
  Ints offsets(static_cast<std::size_t>(layout.get_dims()[axis]));
  for (std::int64_t position = 0; std::int64_t& offset : offsets) {
    std::int64_t rest = position++;
    std::int64_t stride = 1;
    for (std::size_t block = blocks.size(); block-- > 0; stride *= blocks[block]) {
      if (std::cmp_not_equal(blocked_axes[block], axis)) continue;
      offset += rest % blocks[block] * stride;
      rest /= blocks[block];
    }
    offset += rest * outer_stride;
  }
  return offsets;
}

/// `offsets` has those of `to` and of `from`, for each axis.
void copy_by_offsets(float* to, const float* from, std::span<const std::pair<Ints, Ints>> offsets) {
  const auto& [targets, sources] = offsets.front();
  for (std::size_t index = 0; index < targets.size(); ++index) {
    if (offsets.size() == 1) {
      to[targets[index]] = from[sources[index]];
    } else {
      copy_by_offsets(to + targets[index], from + sources[index], offsets.subspan(1));
    }
  }
}

/// Undoes `pack` without oneDNN, since it may be called on any thread, and in the middle of making another primitive.
ConstantPool::Conversion unpacking(const TensorType& type, const Descriptor& plain, const Descriptor& wanted) {
  if (wanted == plain) return [](const Tensor& same) { return same; };
  if (wanted.get_format_kind() != dnnl::memory::format_kind::blocked) return {};
  return [type, plain, wanted](const Tensor& packed) {
    std::vector<std::pair<Ints, Ints>> offsets;
    for (std::size_t axis = 0; std::cmp_less(axis, plain.get_ndims()); ++axis) {
      if (plain.get_dims()[axis] > 1 || offsets.empty())
        offsets.emplace_back(offsets_along(plain, axis), offsets_along(wanted, axis));
    }
    const Tensor weights = Tensor::empty(type);
    copy_by_offsets(static_cast<float*>(weights.address()), static_cast<const float*>(packed.address()), offsets);
    return weights;
  };
}

/// Names a conversion. Both ends matter, since one constant may be read with different axes.
std::string format_name(const Descriptor& plain, const Descriptor& wanted) {
  std::string name;
  for (const Descriptor* const layout : {&plain, &wanted}) {
    for (const Ints& part :
         {layout->get_padded_dims(), layout->get_strides(), layout->get_inner_blks(), layout->get_inner_idxs()}) {
      name += tuple_text(part);
    }
  }
  return name;
}

}  // namespace

void translate_onednn_errors(const std::function<void()>& body) {
  try {
    body();
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) check(error.status);
    fail(Fault::internal, "oneDNN failed: {}", std::string_view(error.what()));
  }
}

const dnnl::engine& engine_for(const Scheduler& scheduler) {
  if (is_exiting()) fail(Fault::unsupported, "the process is exiting, and oneDNN can make no more kernels");
  expect_headroom();
  const dnnl::engine& shared = engine();
  check(dnnl_threadpool_interop_set_max_concurrency(scheduler.threads()));
  return shared;
}

dnnl::primitive_attr default_attributes() {
  expect_headroom();
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  // Whatever ONEDNN_DEFAULT_FPMATH_MODE says, which a host may have set for another library.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

Descriptor describe(const StridedView& view) {
  expect_headroom();
  return {view.shape.extents(), dnnl::memory::data_type::f32, view.strides};
}

Descriptor describe(const Shape& shape, Layout layout) { return describe({shape, strides_of(shape, layout)}); }

Descriptor describe_any(const Shape& shape) {
  expect_headroom();
  return {shape.extents(), dnnl::memory::data_type::f32, dnnl::memory::format_tag::any};
}

void OneDnnStep::read(int argument, BufferId buffer) {
  read(argument, buffer, description_.query_md(dnnl::query::exec_arg_md, argument));
}

void OneDnnStep::read(int argument, BufferId buffer, const Descriptor& descriptor) {
  reads_.emplace_back(argument, descriptor);
  step_.reads.push_back(buffer);
}

void OneDnnStep::read_weights(ValueId weights, const Descriptor& plain) {
  const Descriptor wanted = description_.weights_desc(0);
  const auto* const constant = produced_by<Constant>(scheduler_.program(), weights);
  if (constant != nullptr) {
    const auto convert = [&](const Tensor& contents) {
      return wanted == plain ? contents : pack(scheduler_, contents, plain, wanted);
    };
    read(DNNL_ARG_WEIGHTS,
         scheduler_.packed(*constant, format_name(plain, wanted), convert, unpacking(constant->type, plain, wanted)));
  } else {
    read(DNNL_ARG_WEIGHTS, add_reorder(scheduler_, scheduler_.read(weights, Layout::row_major), plain, wanted));
  }
}

void OneDnnStep::write(int argument, BufferId buffer) {
  writes_.emplace_back(argument, description_.query_md(dnnl::query::exec_arg_md, argument));
  step_.writes.push_back(buffer);
}

void OneDnnStep::accumulate_onto(BufferId buffer, std::size_t bytes) { accumulated_ = {buffer, bytes}; }

void OneDnnStep::finish(const Group& group) {
  std::vector<std::string> names;
  for (const Instruction* const member : group) {
    const std::string description = member->primitive->describe();
    names.push_back(description.substr(0, description.find(',')));
  }
  finish(join(names, " + "));
  scheduler_.last_step().flops = flops_of(scheduler_.program(), group);
}

void OneDnnStep::finish(const std::string& name) { scheduler_.add_step(build(name)); }

Step OneDnnStep::build(const std::string& name) {
  if (const std::size_t bytes = description_.scratchpad_desc().get_size(); bytes > 0)
    write(DNNL_ARG_SCRATCHPAD, scheduler_.scratch(bytes));
  PrimitiveCall call(scheduler_, description_);
  for (const Arguments* const arguments : {&reads_, &writes_}) {
    for (const auto& [argument, descriptor] : *arguments) call.add_argument(argument, descriptor);
  }
  step_.name = text("{} (oneDNN {})", name, description_.impl_info_str());
  step_.kernel = call;
  if (accumulated_) {
    const auto [addend, bytes] = *accumulated_;
    if (std::ranges::find(step_.reads, addend) == step_.reads.end()) allow_in_place(step_.writes[0], addend);
    step_.reads.push_back(addend);
    const StridedView all{{static_cast<std::int64_t>(bytes / sizeof(float))}, {1}};
    step_.kernel = [call, copy = StridedCopier(all, all, DType::float32, scheduler_.threads())](Addresses reads,
                                                                                                Addresses writes) {
      if (writes[0] != reads.back()) copy(writes[0], reads.back());
      call(reads.first(reads.size() - 1), writes);
    };
  }
  return std::move(step_);
}

BufferId add_reorder(Scheduler& scheduler, BufferId from, const Descriptor& from_layout, const Descriptor& to_layout) {
  if (from_layout == to_layout) return from;
  const BufferId to = scheduler.scratch(to_layout.get_size());
  OneDnnStep step(scheduler, describe_reorder(scheduler, from_layout, to_layout, default_attributes()));
  step.read(DNNL_ARG_FROM, from);
  step.write(DNNL_ARG_TO, to);
  step.finish("reorder");
  return to;
}

}  // namespace mxcore::cpu_kernels

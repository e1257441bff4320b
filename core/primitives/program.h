// A program is a graph of primitives over tensors of known types, in an order in which it can run.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/shape.h"
#include "core/tensor/tensor.h"

namespace mxcore {

class Program;

/// A tensor of a program, by number.
using ValueId = std::size_t;

/// A tensor of a program that is being built. A default Value is none, and converts to false.
/// It points to its Program, so it does not survive a move of that.
class Value {
 public:
  Value() = default;
  Value(Program& program, ValueId id) : program_(&program), id_(id) {}

  explicit operator bool() const { return program_ != nullptr; }
  Program& program() const { return *program_; }
  ValueId id() const { return id_; }
  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  std::int64_t rank() const { return shape().rank(); }

 private:
  Program* program_ = nullptr;
  ValueId id_ = 0;
};
using Values = std::vector<Value>;
using TensorTypes = std::vector<TensorType>;

/// What a primitive's gradient is built from.
struct Backward {
  Values inputs;
  Values outputs;
  /// The gradient of each output; none where it is zero.
  Values gradients;
};

/// One of the few computations that a back end runs. Objects are immutable, and shared between programs.
class Primitive {
 public:
  virtual ~Primitive() = default;

  /// The name with every attribute. Equal descriptions and inputs mean equal results.
  virtual std::string describe() const = 0;
  /// The types of the outputs. Fails if the inputs do not fit.
  virtual TensorTypes infer(const TensorTypes& inputs) const = 0;
  /// The gradient of each input, built from other primitives. None, or a short list, stands for zero.
  /// The default fails, for primitives that only occur inside gradients.
  virtual Values gradient(const Backward& backward) const;
  /// A naive kernel on host tensors, against which every faster one is judged.
  virtual void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const = 0;
};

/// One use of a primitive.
struct Instruction {
  std::shared_ptr<const Primitive> primitive;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  int stage = 0;
  /// The user's name for the node that this came from, for listings.
  std::string label;

  /// The primitive, if it is a `Kind`.
  template <class Kind>
  const Kind* as() const {
    return dynamic_cast<const Kind*>(primitive.get());
  }
};

/// A value that leaves the program: into the caller's next output tensor, or back into one of the inputs.
struct Result {
  static constexpr std::size_t no_input = SIZE_MAX;

  ValueId value = 0;
  int stage = 0;
  std::size_t updated_input = no_input;
};

class Program {
 public:
  /// Adds the next input.
  Value input(TensorType type);
  /// Adds an instruction, and returns its outputs.
  Values apply(std::shared_ptr<const Primitive> primitive, const Values& inputs);
  /// Adds the next output. It is ready when the current stage has run.
  void output(Value value);
  /// After the program's last stage, the tensor given for `input` holds `value`. Instructions all see the old contents.
  void update(Value input, Value value);

  /// What is added from now on belongs to this stage. A caller runs stages one by one, and may act between them.
  void set_stage(int stage) { stage_ = stage; }
  void set_label(std::string label) { label_ = std::move(label); }

  const std::vector<Instruction>& instructions() const { return instructions_; }
  const std::vector<ValueId>& inputs() const { return inputs_; }
  const std::vector<Result>& results() const { return results_; }
  std::size_t value_count() const { return values_.size(); }
  const TensorType& type(ValueId id) const { return values_[id].type; }
  /// The instruction that computes a value; null for an input.
  const Instruction* producer(ValueId id) const;
  /// For each value, how many instruction inputs and results name it.
  std::vector<int> use_counts() const;

 private:
  friend Tensor known_contents(Value value);

  struct Slot {
    TensorType type;
    std::size_t producer;
  };
  ValueId add_value(TensorType type, std::size_t producer);

  std::deque<Slot> values_;  // A deque, so that references to types stay valid while the program grows.
  std::vector<Instruction> instructions_;
  std::vector<ValueId> inputs_;
  std::vector<Result> results_;
  int stage_ = 0;
  std::string label_;
  /// Small values that `known_contents` has computed, so that a long chain of them is computed once.
  std::unordered_map<ValueId, Tensor> known_;
};

inline const TensorType& Value::type() const { return program_->type(id_); }

/// Applies a primitive that has one output and at least one input.
template <class Kind>
Value apply_one(Kind primitive, const Values& inputs) {
  return inputs.front().program().apply(std::make_shared<const Kind>(std::move(primitive)), inputs).front();
}

}  // namespace mxcore

// The three operators of the single-shot detector (Liu and others, 2016): anchors, training targets and detections.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/operators/anchors.h"
#include "core/operators/box_arithmetic.h"
#include "core/operators/catalog.h"
#include "core/operators/rules.h"
#include "core/primitives/boxes.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/movement.h"
#include "core/primitives/ordering.h"
#include "core/primitives/reduction.h"

namespace mxcore {
namespace {

void expect_length(std::string_view option, const Reals& values, std::size_t length) {
  if (values.size() != length) fail("option {} has {} numbers, expected {}", quote(option), values.size(), length);
}

struct Variances {
  void declare(Fields& fields) {
    fields.optional("variances", values, "What the offsets of x, y, width and height are divided by as targets.");
  }
  void validate() const { expect_length("variances", values, 4); }

  Reals values = {0.1, 0.1, 0.2, 0.2};
};

struct PerAnchor {
  std::int64_t batch;
  std::int64_t anchors;
  /// The length of all anchors' offsets together.
  std::int64_t offsets() const { return Shape{anchors, 4}.count(); }
};

PerAnchor infer_anchors_and_scores(Inference& types, std::size_t anchors, std::size_t scores) {
  share_floating_dtype(types);
  types.expect_input(anchors, with_shape(Shape{1, unknown, 4}), "that is [1, anchors, 4]");
  types.expect_input(scores, with_shape(Shape{unknown, unknown, (*types.input(anchors).shape)[1]}),
                     "that is [batch, classes, anchors], " + because(types, anchors));
  const Shape& shape = *types.input(scores).shape;
  if (shape[1] == 0) fail("input {}, which has no classes", types.describe_input(scores));
  return {shape[0], shape[2]};
}

/// With a last axis of extent 1.
Value as_column(Value x) { return reshape(x, with_axis(x.shape(), x.rank(), 1)); }

class MultiBoxPrior final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.optional("sizes", sizes_, "Shares of the image's height. Each gives an anchor with the first ratio.");
    fields.optional("ratios", ratios_, "Of width to height. Each but the first gives an anchor with the first size.")
        .above(0);
    fields.optional("clip", clips_, "Keeps the anchors within the image.");
    fields.optional("steps", steps_,
                    "The distance between cells, down and across. Unless positive, they span the image.");
    fields.optional("offsets", offsets_, "Where in a cell its anchors' centre is, down and across.")
        .at_least(0)
        .at_most(1);
  }

  void validate() const override {
    if (sizes_.empty() || ratios_.empty()) fail("options \"sizes\" and \"ratios\" need at least one number each");
    expect_length("steps", steps_, 2);
    expect_length("offsets", offsets_, 2);
    if (steps_[0] * steps_[1] < 0) fail("option \"steps\" must give both distances or neither");
  }

  void infer(Inference& types) const override {
    share_floating_dtype(types);
    require_rank_at_least(types, 0, 4);
    const Shape data = types.input(0).shape.value_or(unknown_shape(4));
    const Shape anchors = {data[2], data[3], std::ssize(sizes_) + std::ssize(ratios_) - 1};
    types.set_output(0, with_shape(Shape{1, anchors.count(), 4}));
  }

  Values lower(Lowering& lowering) const override {
    const std::int64_t rows = lowering.inputs[0].shape()[2];
    const std::int64_t cells = lowering.inputs[0].shape()[3];
    std::string description = text("anchors on {}x{} {}", rows, cells, clips_);
    for (const Reals& option : {sizes_, ratios_, steps_, offsets_}) description += Spelling<Reals>::print(option);
    const TensorType& type = lowering.outputs[0];
    const auto make = [self = *this, rows, cells] { return self.anchors_on(rows, cells); };
    return {reshape(constant_boxes(lowering.program, description, type.shape[1], type.dtype, make), type.shape)};
  }

 private:
  std::vector<float> anchors_on(std::int64_t rows, std::int64_t cells) const {
    const auto height = static_cast<float>(rows);
    const auto width = static_cast<float>(cells);
    const HalfSizes halves = prior_half_sizes(sizes_, ratios_, height, width);
    const auto centre = [&](std::int64_t index, std::size_t axis, float extent) {
      const float step = steps_[0] > 0 && steps_[1] > 0 ? static_cast<float>(steps_[axis]) : 1 / extent;
      return (static_cast<float>(index) + static_cast<float>(offsets_[axis])) * step;
    };
    std::vector<float> corners;
    for (std::int64_t cell = 0; cell < rows * cells; ++cell) {
      const float y = centre(cell / cells, 0, height);
      const float x = centre(cell % cells, 1, width);
      for (const auto& [across, down] : halves)
        corners.insert(corners.end(), {x - across, y - down, x + across, y + down});
    }
    if (clips_) {
      for (float& corner : corners) corner = std::clamp(corner, 0.0F, 1.0F);
    }
    return corners;
  }

  Reals sizes_ = {1};
  Reals ratios_ = {1};
  bool clips_ = false;
  Reals steps_ = {-1, -1};
  Reals offsets_ = {0.5, 0.5};
};

class MultiBoxTarget final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.optional("overlap_threshold", overlap_,
                    "Besides each object's best anchor, those that overlap it by more than this are to find it.");
    fields.optional("ignore_label", ignored_, "The class of anchors that are neither an object's nor background.");
    fields.optional(
        "negative_mining_ratio", mining_ratio_,
        "If positive, only so many anchors for each that has an object are background: the worst classified.");
    fields.optional("negative_mining_thresh", mining_overlap_, "Mining takes anchors that overlap by less than this.");
    fields.optional("minimum_negative_samples", fewest_mined_, "Mining takes at least so many anchors.");
    variances_.declare(fields);
  }
  void validate() const override { variances_.validate(); }

  std::vector<InputSlot> inputs() const override { return {{"anchor"}, {"label"}, {"cls_pred"}}; }
  Strings outputs() const override { return {"loc_target", "loc_mask", "cls_target"}; }

  void infer(Inference& types) const override {
    const PerAnchor sizes = infer_anchors_and_scores(types, anchors, scores);
    types.expect_input(objects, with_shape(Shape{sizes.batch, unknown, unknown}),
                       "that is [batch, objects, columns], " + because(types, scores));
    const Shape& label = *types.input(objects).shape;
    if (label[2] != unknown && label[2] < 5) {
      fail("input {}, expected at least 5 columns: class, left, top, right and bottom", types.describe_input(objects));
    }
    for (const std::size_t index : {0, 1}) types.set_output(index, with_shape(Shape{label[0], sizes.offsets()}));
    types.set_output(2, with_shape(Shape{label[0], sizes.anchors}));
  }

  Values lower(Lowering& lowering) const override {
    const Values inputs = fixed_inputs(lowering);
    const DType dtype = inputs[0].dtype();
    const Shape& each_anchor = lowering.outputs[2].shape;
    std::optional<NegativeMining> mining;
    if (mining_ratio_ > 0)
      mining = {static_cast<float>(mining_ratio_), fewest_mined_, static_cast<float>(mining_overlap_)};
    const Value background = slice_axis(mining ? softmax(inputs[scores], 1) : inputs[scores], 1, 0, 1);
    const Value matches =
        apply_one(AnchorMatching(static_cast<float>(overlap_), mining),
                  {reshape(inputs[anchors], {each_anchor[1], 4}), inputs[objects], reshape(background, each_anchor)});

    const Value matched = gather(columns(inputs[objects], 0, 5), matches, 1, 1);
    const Value is_positive = as_column(cast(map(Function::less_equal, 0.0, matches), dtype));
    const Value is_ignored = as_column(cast(map(Function::equal, matches, AnchorMatching::ignored), dtype));
    const Value offsets =
        offsets_from(to_centred(corners_in(inputs[anchors])), to_centred(corners_in(columns(matched, 1, 4))));
    Values targets = {map(Function::gate, offsets / vector_like(offsets, variances_.values), is_positive),
                      broadcast_to(is_positive, offsets.shape()),
                      select(is_ignored, scalar_like(offsets, ignored_), columns(matched, 0, 1) + is_positive)};
    for (std::size_t index = 0; index < targets.size(); ++index) {
      targets[index] = cast(reshape(targets[index], lowering.outputs[index].shape), lowering.outputs[index].dtype);
    }
    return targets;
  }

 private:
  enum Input : std::uint8_t { anchors, objects, scores };

  double overlap_ = 0.5;
  double ignored_ = -1;
  double mining_ratio_ = -1;
  double mining_overlap_ = 0.5;
  std::int64_t fewest_mined_ = 0;
  Variances variances_;
};

class MultiBoxDetection final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.optional("clip", clips_, "Keeps the boxes within the image.");
    fields.optional("threshold", least_score_, "The least probability that makes a detection.");
    fields
        .optional("background_id", background_, "The class that is no object, or -1. Those after it move down by one.")
        .at_least(-1);
    fields.optional("nms_threshold", overlap_,
                    "A box is suppressed if it overlaps a better one by this much. Unless it is above 0 and at most 1, "
                    "nothing is suppressed or sorted.");
    fields.optional("force_suppress", across_classes_, "Lets a box suppress those of other classes too.");
    variances_.declare(fields);
    fields.optional("nms_topk", top_, "If positive, all but so many of the best detections are suppressed first.");
  }
  void validate() const override { variances_.validate(); }

  std::vector<InputSlot> inputs() const override { return {{"cls_prob"}, {"loc_pred"}, {"anchor"}}; }

  void infer(Inference& types) const override {
    const PerAnchor sizes = infer_anchors_and_scores(types, anchors, scores);
    const std::int64_t classes = (*types.input(scores).shape)[1];
    if (classes != unknown && background_ >= 0 && (classes < 2 || background_ >= classes)) {
      fail("input {}, expected the background's class, {}, and another", types.describe_input(scores), background_);
    }
    types.expect_input(offsets, with_shape(Shape{sizes.batch, sizes.offsets()}),
                       "that is [batch, 4 * anchors], " + because(types, scores));
    types.set_output(0, with_shape(Shape{(*types.input(offsets).shape)[0], sizes.anchors, 6}));
  }

  Values lower(Lowering& lowering) const override {
    const Values inputs = fixed_inputs(lowering);
    const Shape each_anchor = lowering.outputs[0].shape.slice(0, 2);
    const Value of_objects = without_background(inputs[scores]);
    const Value best = reshape(reduce(Reduction::maximum, of_objects, {1}), each_anchor);
    const Value classes = reshape(cast(arg_reduce(Reduction::maximum, of_objects, 1), best.dtype()), each_anchor);
    const Value scaled = reshape(inputs[offsets], with_axis(each_anchor, 2, 4)) * vector_like(best, variances_.values);
    Value boxes = joined(to_corners(apply_offsets(to_centred(corners_in(inputs[anchors])), scaled)));
    if (clips_) boxes = clamp(boxes, 0, 1);

    const Value is_found = map(Function::less_equal, least_score_, best);
    const Value none = scalar_like(best, -1);
    Value rows = select(as_column(is_found), joined(Values{as_column(classes), as_column(best), boxes}), none);
    Value order = arg_sort(is_found, 1, Order::descending, each_anchor[1]);
    if (!(overlap_ > 0 && overlap_ <= 1)) return {cast(gather(rows, order, 1, 1), lowering.outputs[0].dtype)};

    // As in MXNet, a suppressed row keeps its place and loses only its class, and rows past the best stay unsorted.
    const std::int64_t count = top_ > 0 ? std::min(top_, each_anchor[1]) : each_anchor[1];
    const Value ranks = select(is_found, best, scalar_like(best, -std::numeric_limits<double>::infinity()));
    const Value ranked = arg_sort(ranks, 1, Order::descending, count);
    order = slice_update(order, whole_ranges(ranked.shape()), ranked);
    rows = gather(rows, order, 1, 1);
    return {cast(joined(Values{surviving_classes(rows, count), columns(rows, 1, 5)}), lowering.outputs[0].dtype)};
  }

 private:
  enum Input : std::uint8_t { scores, offsets, anchors };

  Value without_background(Value all) const {
    if (background_ < 0) return all;
    const Value after = slice_axis(all, 1, background_ + 1, all.shape()[1]);
    return background_ == 0 ? after : concat({slice_axis(all, 1, 0, background_), after}, 1);
  }

  /// The first column, with -1 for the rows that are suppressed or are not among the first `count`.
  Value surviving_classes(Value rows, std::int64_t count) const {
    const Value first = slice_axis(rows, 1, 0, count);
    const auto column = [&](std::int64_t index) {
      return reshape(columns(first, index, 1), first.shape().slice(0, 2));
    };
    const Value classes = column(0);
    const float just_below = std::nextafter(static_cast<float>(overlap_), 0.0F);
    const Value kept =
        suppress({just_below, count, count}, columns(first, 2, 4),
                 only_where(map(Function::less_equal, 0.0, classes), column(1)), across_classes_ ? Value() : classes);
    const Value none = full(rows.program(), {rows.dtype(), rows.shape().slice(0, 2)}, -1);
    return as_column(scatter_elements(Update::overwrite, none, kept, gather_elements(classes, kept, 1), 1));
  }

  bool clips_ = true;
  double least_score_ = 0.01;
  std::int64_t background_ = 0;
  double overlap_ = 0.5;
  bool across_classes_ = false;
  Variances variances_;
  std::int64_t top_ = -1;
};

}  // namespace

void add_multibox(Catalog& catalog) {
  catalog.add({"_contrib_MultiBoxPrior", "MultiBoxPrior", "_npx_multibox_prior"},
              "The anchors [1, anchors, 4] of each cell of a feature map, with corners as shares of the image.",
              MultiBoxPrior());
  catalog.add({"_contrib_MultiBoxTarget", "MultiBoxTarget", "_npx_multibox_target"},
              "What an SSD is to predict for each anchor: offsets, their mask, and a class with 0 for background.",
              MultiBoxTarget());
  catalog.add({"_contrib_MultiBoxDetection", "MultiBoxDetection", "_npx_multibox_detection"},
              "An SSD's detections as rows (class, probability, left, top, right, bottom). Class -1 is no detection.",
              MultiBoxDetection());
}

}  // namespace mxcore

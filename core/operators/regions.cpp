// The operators of two-stage detectors: proposing regions, and pooling the features in them.
#include "core/primitives/regions.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/operators/anchors.h"
#include "core/operators/box_arithmetic.h"
#include "core/operators/catalog.h"
#include "core/operators/rules.h"
#include "core/primitives/boxes.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/movement.h"
#include "core/primitives/reduction.h"

namespace mxcore {
namespace {

class RoiPooling final : public Operator {
 public:
  explicit RoiPooling(bool interpolates) : interpolates_(interpolates) {}

  void declare(Fields& fields) override {
    constexpr double most_along_an_axis = 1 << 14;
    fields.required("pooled_size", size_, "The height and width of each region's output.")
        .at_least(1)
        .at_most(most_along_an_axis);
    fields.required("spatial_scale", scale_, "The data's size over that of the image in which the regions are given.")
        .at_least(0);
    if (!interpolates_) return;
    fields.optional("sample_ratio", samples_, "Samples along each axis of a bin. Unless positive, one for each pixel.")
        .at_most(most_along_an_axis);
    fields.optional("position_sensitive", parts_channels_, "Each bin reads channels of its own, as in R-FCN.");
    fields.optional("aligned", aligned_, "Takes the pixels' centres to lie at halves, as Detectron2 does.");
  }

  void validate() const override {
    if (size_.size() != 2) fail("option \"pooled_size\" is {}, expected a height and a width", tuple_text(size_));
  }

  std::vector<InputSlot> inputs() const override { return {{"data"}, {"rois"}}; }
  std::size_t hidden_outputs() const override { return interpolates_ ? 0 : 1; }

  void infer(Inference& types) const override {
    share_dtype(types, 0, 1);
    require_floating(types, 0);
    types.expect_input(0, with_shape(unknown_shape(4)), "that is [batch, channels, height, width]");
    types.expect_input(1, with_shape(Shape{unknown, 5}), "that is rows of image, left, top, right and bottom");
    std::int64_t channels = (*types.input(0).shape)[1];
    if (parts_channels_ && channels != unknown) {
      if (channels % bins() != 0) {
        fail("input {}, whose channels cannot be shared among {} bins", types.describe_input(0), bins());
      }
      channels /= bins();
    }
    types.set_output(0, with_shape(Shape{(*types.input(1).shape)[0], channels, size_[0], size_[1]}));
  }

  Values lower(Lowering& lowering) const override {
    const Value regions = fixed_inputs(lowering)[1];
    Value maps = transpose(cast(lowering.inputs[0], regions.dtype()), {0, 2, 3, 1});
    if (parts_channels_) {
      const Shape shape = maps.shape();
      maps = reshape(transpose(reshape(maps, {shape.count(0, 3), shape[3] / bins(), bins()}), {0, 2, 1}), shape);
    }
    using enum RegionGrid::Kind;
    const RegionGrid::Kind sampling = aligned_ ? aligned_average : average;
    const RegionGrid grid{interpolates_ ? sampling : maximum,  size_[0],       size_[1], static_cast<float>(scale_),
                          std::max<std::int64_t>(samples_, 0), parts_channels_};
    return {cast(transpose(apply_one(RegionPooling(grid), {maps, regions}), {0, 3, 1, 2}), lowering.outputs[0].dtype)};
  }

 private:
  std::int64_t bins() const { return size_[0] * size_[1]; }

  bool interpolates_;
  Ints size_;
  double scale_ = 1;
  std::int64_t samples_ = -1;
  bool parts_channels_ = false;
  bool aligned_ = false;
};

/// The region proposal network of Faster R-CNN (Ren, He, Girshick and Sun, 2015). Its boxes are in pixels, and include
/// their right and bottom ones.
class Proposal final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.optional("rpn_pre_nms_top_n", candidates_, "If positive, how many of the best boxes suppression sees.");
    fields.optional("rpn_post_nms_top_n", proposals_, "How many regions each image gets. Too few are repeated.")
        .at_least(1)
        .at_most(max_attribute);
    fields.optional("threshold", overlap_, "A box is dropped if it overlaps a better one by more than this.");
    fields.optional("rpn_min_size", least_size_, "A box that is smaller in the unscaled image gets the score -1.");
    fields.optional("scales", scales_, "The anchors' sizes, in strides.").above(0);
    fields.optional("ratios", ratios_, "The anchors' ratios of height to width.").above(0);
    fields.optional("feature_stride", stride_, "The distance between cells, in pixels.")
        .at_least(1)
        .at_most(max_attribute);
    fields.optional("output_score", with_scores_, "Also outputs each region's score.");
    fields.optional("iou_loss", moves_corners_, "The offsets are added to the corners.");
  }

  void validate() const override {
    if (scales_.empty() || ratios_.empty()) fail("options \"scales\" and \"ratios\" need at least one number each");
  }

  std::vector<InputSlot> inputs() const override { return {{"cls_prob"}, {"bbox_pred"}, {"im_info"}}; }
  Strings outputs() const override { return with_scores_ ? Strings{"output", "score"} : Strings{"output"}; }
  std::size_t hidden_outputs() const override { return with_scores_ ? 0 : 1; }

  void infer(Inference& types) const override {
    share_floating_dtype(types);
    types.expect_input(0, with_shape(Shape{unknown, 2 * per_cell(), unknown, unknown}),
                       "that is [batch, 2 * scales * ratios, height, width]");
    const Shape shape = *types.input(0).shape;
    types.expect_input(1, with_shape(with_extent(shape, 1, 4 * per_cell())), because(types, 0));
    types.expect_input(2, with_shape(Shape{shape[0], 3}), "that is each image's height, width and scale");
    const std::int64_t rows = Shape{shape[0], proposals_}.count();
    types.set_output(0, with_shape(Shape{rows, 5}));
    if (with_scores_) types.set_output(1, with_shape(Shape{rows, 1}));
  }

  Values lower(Lowering& lowering) const override {
    const Values inputs = fixed_inputs(lowering);
    const Shape& maps = inputs[0].shape();
    const std::int64_t batch = maps[0];
    const std::int64_t count = maps[2] * maps[3] * per_cell();
    const auto by_anchor = [&](Value x, std::int64_t width) {
      return reshape(transpose(x, {0, 2, 3, 1}), {batch, count, width});
    };
    const Value info = reshape(inputs[2], {batch, 1, 3});
    const Value image = joined(Values{columns(info, 1, 1), columns(info, 0, 1)});
    Corners boxes = moved(anchors_on(inputs[0]), by_anchor(inputs[1], 4));
    for (Value* const corner : {&boxes.low, &boxes.high}) {
      *corner = map(Function::maximum, map(Function::minimum, *corner, image - 1), 0.0);
    }

    const Value least = columns(info, 2, 1) * static_cast<double>(least_size_);
    const Value is_small = reduce(Reduction::maximum, map(Function::less, boxes.high - boxes.low + 1, least), {2});
    const Value margin = is_small * least * 0.5;
    boxes = {boxes.low - margin, boxes.high + margin};
    const Value is_outside = reshape(beyond_image(maps, image), is_small.shape());
    const Value scores = select(is_small + is_outside, scalar_like(info, -1),
                                by_anchor(slice_axis(inputs[0], 1, per_cell(), 2 * per_cell()), 1));

    const Value kept =
        repeated(suppress({static_cast<float>(overlap_), candidates_ > 0 ? candidates_ : count, proposals_},
                          joined(Corners{boxes.low, boxes.high + 1}), reshape(scores, {batch, count}), {}));
    const Value images = reshape(iota(lowering.program, info.dtype(), batch), {batch, 1, 1});
    Values outputs = {joined(Values{broadcast_to(images, {batch, proposals_, 1}), gather(joined(boxes), kept, 1, 1)})};
    if (with_scores_) outputs.push_back(gather(scores, kept, 1, 1));
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      outputs[index] = cast(reshape(outputs[index], lowering.outputs[index].shape), lowering.outputs[index].dtype);
    }
    return outputs;
  }

 private:
  std::int64_t per_cell() const { return std::ssize(scales_) * std::ssize(ratios_); }

  Value anchors_on(Value maps) const {
    const std::int64_t rows = maps.shape()[2];
    const std::int64_t cells = maps.shape()[3];
    const auto make = [self = *this, rows, cells] {
      const auto stride = static_cast<float>(self.stride_);
      const HalfSizes halves = proposal_half_sizes(self.stride_, self.scales_, self.ratios_);
      std::vector<float> corners;
      for (std::int64_t cell = 0; cell < rows * cells; ++cell) {
        const std::int64_t row = cell / cells;
        const float x = (static_cast<float>(cell % cells) * stride) + ((stride - 1) / 2);
        const float y = (static_cast<float>(row) * stride) + ((stride - 1) / 2);
        for (const auto& [across, down] : halves) {
          corners.insert(corners.end(), {x - across, y - down, x + across, y + down});
        }
      }
      return corners;
    };
    const std::string description = text("proposal anchors on {}x{} by {} {}{}", rows, cells, stride_,
                                         Spelling<Reals>::print(scales_), Spelling<Reals>::print(ratios_));
    return constant_boxes(maps.program(), description, rows * cells * per_cell(), maps.dtype(), make);
  }

  Corners moved(Value anchors, Value offsets) const {
    if (moves_corners_) return corners_in(anchors + offsets);
    const Centred between_pixels = to_centred(corners_in(anchors));
    const Centred boxes = apply_offsets({between_pixels.centre, between_pixels.size + 1}, offsets);
    return to_corners({boxes.centre, boxes.size - 1});
  }

  /// [batch, height, width, anchors], and not 0 for the cells that only padding round the image gives.
  Value beyond_image(const Shape& maps, Value image) const {
    const Value cells = map(Function::floor, reshape(image, {maps[0], 1, 1, 2}) / static_cast<double>(stride_));
    const auto beyond = [&](std::int64_t column, std::int64_t axis) {
      const Value positions = iota(image.program(), image.dtype(), maps[axis + 1]);
      return map(Function::less_equal, columns(cells, column, 1), along_axis(positions, axis, 4));
    };
    return broadcast_to(beyond(0, 2) + beyond(1, 1), {maps[0], maps[2], maps[3], per_cell()});
  }

  /// The positions, with those that are there over again in place of each -1.
  Value repeated(Value kept) const {
    const Value found = sum(map(Function::less_equal, 0.0, kept), {1});
    return gather_elements(kept, map(Function::modulo, iota(kept.program(), DType::int64, proposals_), found), 1);
  }

  std::int64_t candidates_ = 6000;
  std::int64_t proposals_ = 300;
  double overlap_ = 0.7;
  std::int64_t least_size_ = 16;
  Reals scales_ = {4, 8, 16, 32};
  Reals ratios_ = {0.5, 1, 2};
  std::int64_t stride_ = 16;
  bool with_scores_ = false;
  bool moves_corners_ = false;
};

}  // namespace

void add_regions(Catalog& catalog) {
  catalog.add({"ROIPooling", "_npx_roi_pooling"},
              "The maxima in a grid of bins over each region (image, left, top, right, bottom).", RoiPooling(false));
  catalog.add({"_contrib_ROIAlign"},
              "The means of bilinear samples in a grid of bins over each region (image, left, top, right, bottom).",
              RoiPooling(true));
  catalog.add({"_contrib_Proposal", "Proposal"},
              "Faster R-CNN's likeliest regions of an image, as rows (image, left, top, right, bottom).", Proposal());
  catalog.add({"_contrib_MultiProposal"}, "The regions that Proposal gives, for each image of a batch.", Proposal());
}

}  // namespace mxcore

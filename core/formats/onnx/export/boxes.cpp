// The operators of detectors: anchors, decoding, suppression, and pooling in regions.
#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/formats/onnx/export/translation.h"
#include "core/operators/anchors.h"

namespace mxcore::onnx::exporting {
namespace {

Term columns(const Term& x, std::int64_t first, std::int64_t count) { return slice(x, -1, first, first + count); }
Term column(const Term& x, std::int64_t index) { return squeeze(columns(x, index, 1), {-1}); }

Term numbers_like(const Term& like, const Reals& numbers) {
  return like.builder->constant(Tensor::of(numbers, {std::ssize(numbers)}, like.dtype));
}

/// Between (left, top, right, bottom) and (x, y, width, height).
Term to_corners(const Term& boxes) {
  const Term half = columns(boxes, 2, 2) * 0.5;
  return concat({columns(boxes, 0, 2) - half, columns(boxes, 0, 2) + half}, -1);
}

Term to_centred(const Term& boxes) {
  const Term low = columns(boxes, 0, 2);
  const Term high = columns(boxes, 2, 2);
  return concat({(low + high) * 0.5, high - low}, -1);
}

/// The anchors and the result are centred.
Term apply_offsets(const Term& anchors, const Term& offsets) {
  const Term size = columns(anchors, 2, 2);
  return concat({(columns(offsets, 0, 2) * size) + columns(anchors, 0, 2), map("Exp", columns(offsets, 2, 2)) * size},
                -1);
}

/// Of each matrix in [batch, rows, columns], the rows at positions [batch, count].
Term rows_at(const Term& x, const Term& positions) {
  return with_rank(emit("GatherND", {x, unsqueeze(positions, {2})}, {{"batch_dims", 1}}), 3);
}

/// The positions of the first `count` truths in each row, in order, and then those of others.
Term first_true(const Term& truths, const Extent& count) { return top(cast(truths, DType::float32), 1, count)[1]; }

/// Which boxes of [batch, count, 4], the best first, greedy suppression keeps. `classes` may be left out.
Term survivors(const Term& boxes, const Term& takes_part, const Term& classes, double overlap) {
  Builder& builder = *boxes.builder;
  const Extents extents = extents_of(takes_part);
  const Term ranks = as_scalar(builder, extents[1], DType::float32) - iota(builder, extents[1], DType::float32);
  Term candidates = unsqueeze(takes_part, {1});
  if (!classes.name.empty()) {
    const Term plain = cast(select(takes_part, classes, 0), DType::float32);
    const Term distinct = with_rank(emit("Unique", {plain}), 1);
    candidates = both(candidates, equal(unsqueeze(plain, {1}), unsqueeze(distinct, {1})));
  }
  // ONNX would turn an inverted box round, and here it overlaps nothing.
  const Term low = columns(boxes, 0, 2);
  const Term proper = cast(concat({low, maximum(low, columns(boxes, 2, 2))}, -1), DType::float32);
  const Term kept = emit_as(DType::int64, "NonMaxSuppression",
                            {proper, select(candidates, ranks, 0), as_vector(builder, {extents[1]}),
                             numbers_like(ranks, {std::clamp(overlap, 0.0, 1.0)}), numbers_like(ranks, {0.5})});
  const Term places = with_rank(gather(kept, builder.integers({0, 2}), 1), 2);
  const Term marks = emit("ScatterND", {full(builder, extents, 0, DType::float32), places,
                                        full(builder, {extent_of(places, 0)}, 1, DType::float32)});
  return is_nonzero(with_rank(marks, 2));
}

Term box_nms(const Call& call) {
  const std::int64_t most = call.integer("topk");
  if (most == 0) return call.data();
  const Extents extents = extents_of(call.data());
  const Extent& all = extents[extents.size() - 2];
  const Term data = reshape(wide(call.data()), {product({extents.begin(), extents.end() - 2}), all, extents.back()});
  const Extent count = most < 0 ? all : smaller(all, most);
  const std::int64_t class_column = call.integer("id_index");
  const Term scores = column(data, call.integer("score_index"));
  Term takes_part = less(call.real("valid_thresh"), scores);
  if (class_column >= 0)
    takes_part = both(takes_part, negation(equal(column(data, class_column), call.real("background_id"))));
  const Term order = top(select(takes_part, scores, -infinity), 1, count)[1];
  Term rows = rows_at(data, order);

  const std::int64_t first = call.integer("coord_start");
  const Term given = columns(rows, first, 4);
  const bool is_corner = call.spelt("in_format") == "corner";
  const Term corners = is_corner ? given : to_corners(given);
  const Term classes = class_column < 0 || call.flag("force_suppress") ? Term() : column(rows, class_column);
  const Term kept = survivors(corners, gather_elements(takes_part, order, 1), classes, call.real("overlap_thresh"));
  if (call.spelt("in_format") != call.spelt("out_format")) {
    rows = concat(
        {columns(rows, 0, first), is_corner ? to_centred(given) : corners, slice(rows, -1, first + 4, to_the_end)}, -1);
  }
  rows = rows_at(select(unsqueeze(kept, {2}), rows, -1), first_true(kept, count));
  return reshape(pad(rows, {0, 0}, {all - count, 0}, -1), extents);
}

Term box_iou(const Call& call) {
  const auto corners = [&](const Term& given) {
    const Term boxes = as_matrix(wide(given), given.rank() - 1);
    return call.spelt("format") == "corner" ? boxes : to_corners(boxes);
  };
  const auto area = [](const Term& size) { return column(size, 0) * column(size, 1); };
  const auto own_area = [&](const Term& boxes) { return area(columns(boxes, 2, 2) - columns(boxes, 0, 2)); };
  const Term left = unsqueeze(corners(call.inputs[0]), {1});
  const Term right = corners(call.inputs[1]);
  const Term shared = area(maximum(
      minimum(columns(left, 2, 2), columns(right, 2, 2)) - maximum(columns(left, 0, 2), columns(right, 0, 2)), 0));
  const Term ratio = shared / (own_area(left) + own_area(right) - shared);
  const auto leading = [](const Term& boxes) { return extents_of(boxes, 0, boxes.rank() - 1); };
  return reshape(select(less(0, ratio), ratio, 0), joined(leading(call.inputs[0]), leading(call.inputs[1])));
}

Terms box_encode(const Call& call) {
  const auto input = [&](std::string_view slot) { return wide(call.input(slot)); };
  const Term is_positive = less(0.5, input("samples"));
  const Term anchors = to_centred(input("anchors"));
  const Term boxes = to_centred(rows_at(input("refs"), cast(select(is_positive, input("matches"), 0), DType::int64)));
  const Term size = columns(anchors, 2, 2);
  const Term offsets =
      concat({(columns(boxes, 0, 2) - columns(anchors, 0, 2)) / size, map("Log", columns(boxes, 2, 2) / size)}, -1);
  const Term mask = expand(unsqueeze(is_positive, {2}), {4});
  return {select(mask, (offsets - input("means")) / input("stds"), 0), mask};
}

Term box_decode(const Call& call) {
  Term offsets = wide(call.data());
  offsets =
      offsets * numbers_like(offsets, {call.real("std0"), call.real("std1"), call.real("std2"), call.real("std3")});
  const double most = call.real("clip");
  if (most > 0) offsets = minimum(offsets, numbers_like(offsets, {infinity, infinity, most, most}));
  const Term anchors = wide(call.inputs[1]);
  return to_corners(apply_offsets(call.spelt("format") == "corner" ? to_centred(anchors) : anchors, offsets));
}

/// [boxes, 2]
Term halves_like(const Term& like, const HalfSizes& halves) {
  Reals numbers;
  for (const auto& [across, down] : halves) numbers.insert(numbers.end(), {across, down});
  return reshape(numbers_like(like, numbers), {std::ssize(halves), 2});
}

/// The corners [1, anchors, 4] of boxes with the half sizes [boxes, 2] round each point of a grid.
Term anchors_round(const Term& across, const Term& down, const Term& halves) {
  const Term points = (unsqueeze(across, {1, 2}) * numbers_like(across, {1, 0})) +
                      (unsqueeze(down, {1, 2, 3}) * numbers_like(down, {0, 1}));
  const Term corners = concat({points - halves, points + halves}, -1);
  return reshape(corners, {1, product(extents_of(corners, 0, 3)), 4});
}

Term multibox_prior(const Call& call) {
  Builder& builder = call.builder;
  const auto steps = call.get<Reals>("steps");
  const auto length = [&](std::int64_t axis) {
    return as_scalar(builder, extent_of(call.data(), 2 + axis), DType::float32);
  };
  const auto centres = [&](std::int64_t axis) {
    const Term cells =
        iota(builder, extent_of(call.data(), 2 + axis), DType::float32) + call.get<Reals>("offsets")[axis];
    return steps[0] > 0 && steps[1] > 0 ? cells * steps[axis] : cells / length(axis);
  };
  // The map's extents may be free, so the widths of a square one are stretched when the model runs.
  const Term aspect = length(0) / length(1);
  const Term square = halves_like(aspect, prior_half_sizes(call.get<Reals>("sizes"), call.get<Reals>("ratios"), 1, 1));
  const Term halves = concat({columns(square, 0, 1) * aspect, columns(square, 1, 1)}, 1);
  const Term anchors = anchors_round(centres(1), centres(0), halves);
  return call.flag("clip") ? clamp(anchors, 0, 1) : anchors;
}

Term multibox_detection(const Call& call) {
  Term scores = wide(call.data());
  const Extent all = extent_of(scores, 2);
  const Term offsets = reshape(wide(call.inputs[1]), {extent_of(scores, 0), all, 4});
  if (const std::int64_t background = call.integer("background_id"); background >= 0) {
    const Term after = slice(scores, 1, background + 1, to_the_end);
    scores = background == 0 ? after : concat({slice(scores, 1, 0, background), after}, 1);
  }
  const Terms best = top(move_axis(scores, 1, 2), 2, 1);
  const Term boxes = to_corners(
      apply_offsets(to_centred(wide(call.inputs[2])), offsets * numbers_like(offsets, call.get<Reals>("variances"))));
  const Term is_found = less_equal(call.real("threshold"), best[0]);
  Term rows = select(
      is_found, concat({cast(best[1], boxes.dtype), best[0], call.flag("clip") ? clamp(boxes, 0, 1) : boxes}, 2), -1);
  const Term found_first = first_true(squeeze(is_found, {2}), all);
  const double overlap = call.real("nms_threshold");
  if (!(overlap > 0 && overlap <= 1)) return rows_at(rows, found_first);

  // A suppressed row keeps its place and loses only its class, and rows past the best stay unsorted.
  const Extent count = call.integer("nms_topk") > 0 ? smaller(all, call.integer("nms_topk")) : all;
  const Term order = top(squeeze(select(is_found, best[0], -infinity), {2}), 1, count)[1];
  rows = rows_at(rows, concat({order, slice(found_first, 1, count, to_the_end)}, 1));
  const Term first = slice(rows, 1, 0, count);
  const Term classes = column(first, 0);
  const Term kept =
      survivors(columns(first, 2, 4), less_equal(0, classes), call.flag("force_suppress") ? Term() : classes,
                std::nextafter(static_cast<float>(overlap), 0.0F));
  return concat({unsqueeze(pad(select(kept, classes, -1), {0}, {all - count}, -1), {2}), columns(rows, 1, 5)}, 2);
}

/// The anchors of a region proposal network, whose boxes include their last pixels.
Term proposal_anchors(const Call& call, const Term& maps) {
  const auto stride = static_cast<float>(call.integer("feature_stride"));
  const HalfSizes halves =
      proposal_half_sizes(call.integer("feature_stride"), call.get<Reals>("scales"), call.get<Reals>("ratios"));
  const auto centres = [&](std::int64_t axis) {
    return (iota(call.builder, extent_of(maps, axis), maps.dtype) * stride) + ((stride - 1) / 2);
  };
  return anchors_round(centres(3), centres(2), halves_like(maps, halves));
}

Terms proposal(const Call& call) {
  Builder& builder = call.builder;
  const Term maps = wide(call.data());
  const Extent batch = extent_of(maps, 0);
  const Extent per_cell = extent_of(maps, 1) / 2;
  const Extent all = extent_of(maps, 2) * extent_of(maps, 3) * per_cell;
  const auto by_anchor = [&](const Term& x, std::int64_t width) {
    return reshape(move_axis(x, 1, 3), {batch, all, width});
  };
  const Term anchors = proposal_anchors(call, maps);
  const Term offsets = by_anchor(wide(call.inputs[1]), 4);
  const Term last_pixel = numbers_like(maps, {0, 0, 1, 1});
  const Term info = unsqueeze(wide(call.inputs[2]), {1});
  Term boxes = call.flag("iou_loss")
                   ? anchors + offsets
                   : to_corners(apply_offsets(to_centred(anchors) + last_pixel, offsets) - last_pixel);
  boxes = maximum(minimum(boxes, gather(info, builder.integers({1, 0, 1, 0}), 2) - 1), 0);

  const Term least = columns(info, 2, 1) * call.real("rpn_min_size");
  const Term is_small = less(reduce("ReduceMin", columns(boxes, 2, 2) - columns(boxes, 0, 2) + 1, {2}), least);
  boxes = boxes + (select(is_small, least, 0) * numbers_like(maps, {-0.5, -0.5, 0.5, 0.5}));
  const auto is_in_image = [&](std::int64_t axis) {
    const Term cells = map("Floor", columns(info, axis - 2, 1) / call.real("feature_stride"));
    return less(along_axis(iota(builder, extent_of(maps, axis), maps.dtype), axis, 4), unsqueeze(cells, {3}));
  };
  const Term of_objects = select(both(is_in_image(2), is_in_image(3)), slice(maps, 1, per_cell, to_the_end), -1);
  const Term scores = select(is_small, -1, by_anchor(of_objects, 1));

  const std::int64_t most = call.integer("rpn_pre_nms_top_n");
  const Extent count = most > 0 ? smaller(all, most) : all;
  const Term order = top(squeeze(scores, {2}), 1, count)[1];
  const Term kept = survivors(rows_at(boxes, order) + last_pixel, less_equal(0, order), {}, call.real("threshold"));
  // Where too few are kept, they are repeated.
  const std::int64_t wanted = call.integer("rpn_post_nms_top_n");
  const Term turns = combine("Mod", iota(builder, wanted), reduce("ReduceSum", cast(kept, DType::int64), {1}));
  const Term chosen = gather_elements(order, gather_elements(first_true(kept, count), turns, 1), 1);
  const Term images = expand(unsqueeze(iota(builder, batch, maps.dtype), {1, 2}), {wanted, 1});
  return {as_matrix(concat({images, rows_at(boxes, chosen)}, 2), 2), as_matrix(rows_at(scores, chosen), 2)};
}

/// `pool` takes the data, each region's image, and the regions' corners. A region that names no image gives zeros.
Term in_regions(const Call& call, const std::function<Term(const Term&, const Term&, const Term&)>& pool) {
  const Term x = cast(call.data(), DType::float32);
  const Term regions = cast(call.inputs[1], DType::float32);
  const Term image = column(regions, 0);
  const Term is_named = both(less_equal(0, image), less(image, as_scalar(call.builder, extent_of(x, 0), x.dtype)));
  return select(unsqueeze(is_named, {1, 2, 3}),
                with_rank(pool(x, select(is_named, image, 0), columns(regions, 1, 4)), 4), 0);
}

Term roi_pooling(const Call& call) {
  return in_regions(call, [&](const Term& x, const Term& image, const Term& corners) {
    return emit("MaxRoiPool", {x, concat({unsqueeze(image, {1}), corners}, 1)},
                {{"pooled_shape", call.integers("pooled_size")}, {"spatial_scale", call.real("spatial_scale")}});
  });
}

Term roi_align(const Call& call) {
  const Ints size = call.integers("pooled_size");
  Term pooled = in_regions(call, [&](const Term& x, const Term& image, const Term& corners) {
    return emit("RoiAlign", {x, corners, cast(image, DType::int64)},
                {{"output_height", size[0]},
                 {"output_width", size[1]},
                 {"spatial_scale", call.real("spatial_scale")},
                 {"sampling_ratio", std::max<std::int64_t>(call.integer("sample_ratio"), 0)},
                 {"coordinate_transformation_mode", call.flag("aligned") ? "half_pixel" : "output_half_pixel"}});
  });
  if (!call.flag("position_sensitive")) return pooled;
  const std::int64_t bins = size[0] * size[1];
  const Extents leading = {extent_of(pooled, 0), extent_of(call.data(), 1) / bins};
  const Term own_bins = iota(call.builder, bins) * static_cast<double>(bins + 1);
  return reshape(gather(reshape(pooled, joined(leading, {bins * bins})), own_bins, 2),
                 joined(leading, {size[0], size[1]}));
}

}  // namespace

void add_boxes(Translations& table) {
  table.add({"_contrib_box_nms"}, box_nms);
  table.add({"_contrib_box_iou"}, box_iou);
  table.add({"_contrib_box_encode"}, box_encode);
  table.add({"_contrib_box_decode"}, box_decode);
  table.add({"_contrib_MultiBoxPrior"}, multibox_prior);
  table.add({"_contrib_MultiBoxDetection"}, multibox_detection);
  table.add({"_contrib_Proposal", "_contrib_MultiProposal"}, proposal);
  table.add({"ROIPooling"}, roi_pooling);
  table.add({"_contrib_ROIAlign"}, roi_align);
}

}  // namespace mxcore::onnx::exporting

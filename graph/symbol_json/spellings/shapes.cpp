// Views, lookups and products.

#include "graph/symbol_json/spelling.h"

namespace ndrt::detail::symbol_json {
namespace {

Shape extents_of(const NDArray& x) { return x.ndim() == 0 ? Shape{1} : shape_of(x); }

Term reshaped(const Traced& node) {
  if (node.name() == "reshape" && node.input(0).ndim() > 0 && node.output().ndim() > 0) return node.pass()[0];
  return node.add("Reshape", {node.operand(0)}, {{"shape", extents_of(node.output())}});
}

/// MXNet's broadcasts add no axes.
Term broadcast(const Traced& node) {
  const Term x = with_leading_axes(node, node.operand(0), node.output().ndim() - node.terms[0].like.ndim());
  if (node.name() == "broadcast_like") return node.add("broadcast_like", {x, node.operand(1)});
  const bool has_codes = node.name() == "broadcast_to" && node.output().ndim() > 0;
  return node.add("broadcast_to", {x}, {{"shape", has_codes ? node.shape("shape") : extents_of(node.output())}});
}

/// Counted from 0. Without any, all of them.
Shape axes_of(const Traced& node, const char* name) {
  Shape axes = node.shape(name);
  for (std::int64_t& axis : axes) axis = normalize_axis(axis, node.input(0).ndim());
  if (!axes.empty()) return axes;
  for (int axis = node.terms[0].like.ndim(); axis-- > 0;) axes.push_back(axis);
  return axes;
}

/// MXNet takes no negative axis here.
Term broadcast_axes(const Traced& node) {
  if (node.shape("axis").empty()) return node.operand(0);
  return node.pass({{"axis", axes_of(node, "axis")}})[0];
}

Term upper_triangle(const Traced& node) {
  const auto turned = [&](const Term& term) {
    return node.add("SwapAxis", {term}, {{"dim1", term.like.ndim() - 2}, {"dim2", term.like.ndim() - 1}});
  };
  const std::int64_t k = std::clamp<std::int64_t>(node.integer("k"), -INT32_MAX, INT32_MAX);
  return turned(node.add("_npi_tril", {turned(node.operand(0))}, {{"k", -k}}));
}

Terms swapped(const Traced& node) {
  return node.pass({{"dim1", axes_of(node, "dim1")[0]}, {"dim2", axes_of(node, "dim2")[0]}});
}

struct Bounds {
  void add(const Attr& from, const Attr& to, const Attr& by = 1) {
    begin.push_back(from);
    end.push_back(to);
    step.push_back(by);
  }

  void keep_axes(std::int64_t count) {
    for (; count > 0; --count) add({}, {});
  }

  /// Unlike slice_axis, MXNet's slice stops a bound at the end of its axis.
  Term slice(const Traced& node) const {
    if (begin.empty()) return node.operand(0);
    return node.add("slice", {node.operand(0)}, {{"begin", begin}, {"end", end}, {"step", step}});
  }

  Attr::Tuple begin;
  Attr::Tuple end;
  Attr::Tuple step;
};

Term slice_of_axis(const Traced& node) {
  Bounds bounds;
  bounds.keep_axes(axes_of(node, "axis")[0]);
  bounds.add(node.attr("begin"), node.attr("end"));
  return bounds.slice(node);
}

Term subscript(const Traced& node) {
  const Attr::Tuple entries = entries_of(node.attr("indices"));
  const auto names_axis = [](const Attr& entry) {
    return std::holds_alternative<std::int64_t>(entry.value()) ||
           std::holds_alternative<Attr::Tuple>(entry.value());
  };
  Bounds bounds;
  Shape dropped;
  Shape added;
  for (const Attr& entry : entries) {
    if (const auto* position = std::get_if<std::int64_t>(&entry.value())) {
      dropped.push_back(std::ssize(bounds.begin));
      bounds.add(*position, *position == -1 ? Attr() : Attr(*position + 1));
    } else if (const auto* slice = std::get_if<Attr::Tuple>(&entry.value())) {
      bounds.add((*slice)[0], (*slice)[1], (*slice)[2]);
    } else if (std::holds_alternative<std::string>(entry.value())) {
      bounds.keep_axes(node.input(0).ndim() - std::ranges::count_if(entries, names_axis));
    } else {
      added.push_back(std::ssize(bounds.begin) - std::ssize(dropped) + std::ssize(added));
    }
  }
  Term part = bounds.slice(node);
  if (!dropped.empty()) part = node.add("squeeze", {part}, {{"axis", dropped}});
  for (const std::int64_t axis : added) part = node.add("expand_dims", {part}, {{"axis", axis}});
  return part;
}

/// MXNet pads the last two axes of four, or the last three of five.
Term padded(const Traced& node) {
  const Shape given = node.shape("pad_width");
  const int rank = node.input(0).ndim();
  const auto untouched =
      (std::ranges::find_if(given, [](std::int64_t width) { return width != 0; }) - given.begin()) / 2;
  const int added = std::max({0, 4 - rank, 2 - static_cast<int>(untouched)});
  if (rank + added > 5) fail(ErrorKind::value, "MXNet pads only the last three of at most five axes");
  Shape widths;
  widths.resize(static_cast<std::size_t>(added) * 2, 0);
  for (const std::int64_t width : given) widths.push_back(width);
  Term result = node.pass({with_leading_axes(node, node.operand(0), added)}, {{"pad_width", widths}})[0];
  for (int axis = 0; axis < added; ++axis) result = node.add("squeeze", {result}, {{"axis", 0}});
  return result;
}

/// What is an error here is clipped there.
Terms looked_up(const Traced& node) {
  return node.pass({{"mode", has_word("raise wrap", node.text("mode")) ? "wrap" : "clip"}});
}

/// As gather_nd, with each element's own position as its coordinate on the other axes.
Term gathered(const Traced& node) {
  const Term index = node.operand(1, DType::float64);
  Terms coordinates(index.like.ndim(), index);
  for (int axis = 0; axis < index.like.ndim(); ++axis) {
    if (axis == axes_of(node, "axis")[0]) continue;
    Shape shape;
    shape.resize(coordinates.size(), 1);
    shape[axis] = -1;
    const Term steps = node.add("_contrib_arange_like", {index}, {{"axis", axis}});
    coordinates[axis] = node.add("broadcast_like", {node.add("Reshape", {steps}, {{"shape", shape}}), index});
  }
  return node.add("gather_nd", {node.operand(0), node.add("stack", coordinates)});
}

Terms of_sequences(const Traced& node) {
  const Term lengths = node.operand(
      1, node.has_input(1) && node.output().dtype() == DType::float64 ? DType::float64 : DType::float32);
  return node.pass({node.operand(0), lengths}, {{"use_sequence_length", node.has_input(1)}});
}

/// batch_dot wants matrices, with the same axes in front.
Term matrix_product(const Traced& node) {
  Term a = node.operand(0);
  Term b = node.operand(1);
  if (b.like.ndim() <= 2) return node.add("dot", {a, b});
  const bool is_vector = a.like.ndim() == 1;
  const int rank = std::max(a.like.ndim(), b.like.ndim());
  a = with_leading_axes(node, a, rank - a.like.ndim());
  b = with_leading_axes(node, b, rank - b.like.ndim());
  const auto stretch = [&](const Term& term, const Term& other) {
    Shape axes;
    for (int axis = 0; axis < rank - 2; ++axis) {
      const bool is_new = axis < rank - node.input(&term == &a ? 0 : 1).ndim();
      if (is_new || shape_of(term.like)[axis] < shape_of(other.like)[axis]) axes.push_back(axis);
    }
    return axes.empty() ? term
                        : node.add("broadcast_like", {term, other}, {{"lhs_axes", axes}, {"rhs_axes", axes}});
  };
  const Term product = node.add("batch_dot", {stretch(a, b), stretch(b, a)});
  return is_vector ? node.add("squeeze", {product}, {{"axis", -2}}) : product;
}

constexpr Spelling kSpellings[] = {
    {"reshape reshape_exactly", reshaped},
    {"broadcast_to broadcast_exactly broadcast_like", broadcast},
    {"transpose", nullptr, [](const Traced& node) { return node.pass({{"axes", axes_of(node, "axes")}}); }},
    {"flip", nullptr, [](const Traced& node) { return node.pass({{"axis", axes_of(node, "axis")}}); }},
    {"broadcast_axis", broadcast_axes},
    {"triu", upper_triangle},
    {"gather", gathered},
    {"swapaxes", nullptr, swapped},
    {"slice_axis", slice_of_axis},
    {"subscript", subscript},
    {"pad", padded},
    {"take pick", nullptr, looked_up},
    {"sequence_mask sequence_last sequence_reverse", nullptr, of_sequences},
    {"matmul", matrix_product},
};

}  // namespace

Term with_leading_axes(const Traced& node, Term term, int axes) {
  for (; axes > 0; --axes) term = node.add("expand_dims", {term}, {{"axis", 0}});
  return term;
}

std::span<const Spelling> shape_spellings() { return kSpellings; }

}  // namespace ndrt::detail::symbol_json

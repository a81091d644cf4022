// Elementwise ops and reductions. MXNet promotes no operand, so each is cast first.

#include "graph/symbol_json/spelling.h"

namespace ndrt::detail::symbol_json {
namespace {

bool is_number(const Term& term) { return view_of(term.like).is_number(); }
Term number(double value) { return {{}, Operand(value)}; }

/// The dtype in which two inputs meet.
DType common_of(const Traced& node, std::size_t first = 0) {
  const auto seen = [&](std::size_t i) { return is_number(node.terms[i]) ? node.terms[i].like : node.input(i); };
  return add(seen(first), seen(first + 1)).dtype();
}

/// The result may go to an array of another dtype.
Term stored(const Traced& node, const Term& term) {
  return node.node.has_out ? node.writer.as(term, node.output().dtype()) : term;
}

Term binary(const Traced& node) {
  const DType common = common_of(node);
  const DType dtype = node.name() == "divide" && !is_floating(common) ? DType::float32 : common;
  const std::string_view op = node.name() == "divide" ? "broadcast_div" : node.name();
  return stored(node, spell_binary(node, op, node.operand(0, dtype), node.operand(1, dtype)));
}

Term divide_by_scalar(const Traced& node) { return node.add("_div_scalar", {node.operand(0)}, node.attrs); }

Term floored_quotient(const Traced& node) {
  const DType dtype = is_floating(common_of(node)) ? common_of(node) : DType::float64;
  const Term quotient = spell_binary(node, "broadcast_div", node.operand(0, dtype), node.operand(1, dtype));
  return node.writer.as(node.add("floor", {quotient}), node.output().dtype());
}

/// MXNet's `where` does not broadcast.
Term choose(const Traced& node, Terms operands) {
  const Shape shape = node.output().ndim() == 0 ? Shape{1} : shape_of(node.output());
  const auto fills = [&](const Term& term) { return !is_number(term) && shape_of(term.like) == shape; };
  if (std::ranges::all_of(operands, fills)) return node.add("where", operands);
  Term zeros;
  for (const Term& operand : operands) {
    if (is_number(operand) || (zeros.like.defined() && fills(zeros))) continue;
    const Term own = node.writer.as(node.add("zeros_like", {operand}), node.output().dtype());
    zeros = zeros.like.defined() ? spell_binary(node, "add", zeros, own) : own;
  }
  for (Term& operand : operands) {
    if (fills(operand)) continue;
    operand = spell_binary(node, "add", is_number(operand) ? zeros : node.writer.as(zeros, operand.like.dtype()),
                           operand);
  }
  return node.add("where", operands);
}

Term select(const Traced& node) {
  Term condition = node.input(0).dtype() == DType::bool_ ? node.operand(0, DType::bool_) : node.terms[0];
  const Shape& shape = shape_of(node.input(1));
  if (node.name() == "where" && node.input(0).ndim() == 1 && shape.size() > 1 && shape == shape_of(node.input(2)) &&
      shape[0] == shape_of(node.input(0))[0]) {
    return node.add("where", {condition, node.operand(1), node.operand(2)});
  }
  return choose(node, {condition, node.operand(1), node.operand(2)});
}

Term weighed(const Traced& node) {
  const Term a = node.operand(0);
  const Term b = node.operand(1);
  return choose(node, {spell_binary(node, "logical_and", a, b), spell_binary(node, "multiply", a, b), number(0)});
}

Term held(const Traced& node) { return node.operand(0, node.input(0).dtype()); }
Term nonzero(const Traced& node) { return spell_binary(node, "not_equal", held(node), number(0)); }

Term is_finite(const Traced& node) {
  const Term x = held(node);
  return spell_binary(node, "equal", spell_binary(node, "subtract", x, x), number(0));
}

Term size_of(const Traced& node, const Term& x) {
  return is_number(x) ? number(std::abs(x.like.item<double>())) : node.add("abs", {x});
}

Term is_infinite(const Traced& node) {
  const Term x = node.operand(0, is_floating(node.input(0).dtype()) ? node.input(0).dtype() : DType::float32);
  return spell_binary(node, "equal", size_of(node, x), number(INFINITY));
}

Term is_close(const Traced& node) {
  const DType dtype = is_floating(common_of(node)) ? widened(common_of(node)) : DType::float64;
  const auto of = [&](const char* op, const Term& a, const Term& b) {
    if (!is_number(a) || !is_number(b)) return spell_binary(node, op, a, b);
    const PlaceholderScope runs(false);
    return number(invoke(op, {full({}, a.like, cpu(), DType::float64), b.like}).item<double>());
  };
  const Term a = node.operand(0, dtype);
  const Term b = node.operand(1, dtype);
  const Term gap = size_of(node, of("subtract", a, b));
  const Term relative = of("multiply", size_of(node, b), number(std::get<double>(node.attr("rtol").value())));
  const Term allowed = of("add", relative, number(std::get<double>(node.attr("atol").value())));
  const Term is_near = of("logical_and", of("less_equal", gap, allowed), of("less", gap, number(INFINITY)));
  Term is_same = of("logical_or", is_near, of("equal", a, b));
  if (!node.flag("equal_nan")) return is_same;
  return of("logical_or", is_same, of("logical_and", of("not_equal", a, a), of("not_equal", b, b)));
}

Term sigmoid_weighted(const Traced& node) {
  const Term x = node.operand(0);
  return spell_binary(node, "multiply", x, node.add("sigmoid", {x}));
}

Term convert_to(const Traced& node) {
  if (node.output().dtype() == DType::bool_) return nonzero(node);
  return node.operand(0);
}

Term assigned(const Traced& node) {
  const DType dtype = node.input(0).dtype();
  if (dtype == DType::bool_) fail(ErrorKind::type, "it writes to bools");
  return spell_binary(node, "add", node.add("zeros_like", {node.operand(0, dtype)}), node.operand(1, dtype));
}

/// The axes that a reduction covers, as MXNet's attributes.
Attrs reduced_axes(const Traced& node, bool keeps) {
  const int rank = node.input(0).ndim();
  const Shape given = node.shape("axis");
  const AxisSet listed = given.empty() && node.flag("exclude") ? AxisSet() : axis_set(given, rank);
  Shape axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (listed[axis] != node.flag("exclude")) axes.push_back(axis);
  }
  if (axes.empty() && rank > 0) fail(ErrorKind::value, "it covers no axis");
  return {{"axis", axes.empty() ? Shape{0} : axes}, {"keepdims", keeps}};
}

Term reduced(const Traced& node, const char* op, const Term& x) {
  return node.add(op, {x}, reduced_axes(node, node.flag("keepdims")));
}

Term reduction(const Traced& node) { return reduced(node, node.node.op->name, node.operand(0)); }

Term norm_of(const Traced& node) {
  if (node.integer("ord") == 1) return reduced(node, "sum", node.add("abs", {node.operand(0)}));
  return node.add("sqrt",
                  {reduced(node, "sum", node.add("square", {node.operand(0, widened(node.output().dtype()))}))});
}

/// Its options keep the divisor to themselves, so the op is asked what it makes of one element.
Term scaled_squares(const Traced& node) {
  const double scale = [&] {
    const PlaceholderScope runs(false);
    Shape shape;
    shape.resize(node.input(0).ndim(), 1);
    return call_op(*node.node.op, {ones(shape, cpu(), DType::float64)},
                   {node.node.options.get(), node.node.op->options.type})
        .item<double>();
  }();
  return spell_binary(node, "multiply", reduced(node, "sum", node.add("square", {node.operand(0)})), number(scale));
}

Term log_sum_exp(const Traced& node) {
  const Term x = node.operand(0, widened(node.output().dtype()));
  // A line of infinities must not give NaN.
  const Term peak =
      node.add("clip", {node.add("max", {x}, reduced_axes(node, true))}, {{"a_min", -3e38}, {"a_max", 3e38}});
  const Term total = reduced(node, "sum", node.add("exp", {spell_binary(node, "subtract", x, peak)}));
  return spell_binary(node, "add", node.add("log", {total}), reduced(node, "max", peak));
}

Term variance(const Traced& node) {
  const Term x = node.operand(0, widened(node.output().dtype()));
  const Term squares =
      node.add("square", {spell_binary(node, "subtract", x, node.add("mean", {x}, reduced_axes(node, true)))});
  if (node.text("ddof") == "0") return reduced(node, "mean", squares);
  const Term count = reduced(node, "sum", node.add("ones_like", {x}));
  return spell_binary(node, "broadcast_div", reduced(node, "sum", squares),
                      node.add("_minus_scalar", {count}, {{"scalar", node.attr("ddof")}}));
}

/// MXNet gives positions in the dtype of the data.
Term extreme_position(const Traced& node) {
  const Shape axes = std::get<Shape>(reduced_axes(node, false)[0].value.value());
  if (axes.size() > 1 && std::ssize(axes) < node.input(0).ndim()) fail(ErrorKind::value, "it covers several axes");
  const bool is_exact = itemsize(node.input(0).dtype()) <= 4 && is_floating(node.input(0).dtype()) &&
                        view_of(node.input(0)).size() / view_of(node.output()).size() <= 1 << 24;
  const Term x = node.operand(0, is_exact ? DType::float32 : DType::float64);
  if (axes.size() > 1)
    return node.add(node.name(), {node.add("Reshape", {x}, {{"shape", Shape{-1}}})}, {{"axis", 0}});
  return node.add(node.name(), {x}, {{"axis", axes[0]}, {"keepdims", node.flag("keepdims")}});
}

Terms order(const Traced& node) {
  const bool is_flat = node.text("axis") == "None";
  const Term x = is_flat ? node.add("Reshape", {held(node)}, {{"shape", Shape{-1}}}) : held(node);
  Attrs own{{"axis", is_flat ? 0 : node.integer("axis")}};
  if (node.name() != "sort") own.push_back({"dtype", DType::int32});
  return node.pass({x}, own);
}

Term random_bits(const Traced& node) {
  const Shape shape = node.output().ndim() == 0 ? Shape{1} : shape_of(node.output());
  return node.add("_lesser_scalar", {node.add("_random_uniform", {}, {{"shape", shape}})},
                  {{"scalar", node.attr("prob")}});
}

Term permutation(const Traced& node) {
  return node.add("_shuffle", {node.add("_arange", {}, {{"start", node.attr("n")}, {"dtype", DType::int64}})});
}

Terms created(const Traced& node) {
  const DType dtype = node.output().dtype() == DType::bool_ ? DType::float32 : node.output().dtype();
  return node.pass({},
                   {{"shape", node.output().ndim() == 0 ? Shape{1} : shape_of(node.output())}, {"dtype", dtype}});
}

constexpr Spelling kSpellings[] = {
    {"divide", binary},
    {"div_scalar", divide_by_scalar},
    {"floor_divide", floored_quotient},
    {"weigh", weighed},
    {"where select", select},
    {"logical_not", [](const Traced& node) { return node.add("logical_not", {held(node)}); }},
    {"isnan", [](const Traced& node) { return spell_binary(node, "not_equal", held(node), held(node)); }},
    {"isfinite", is_finite},
    {"isinf", is_infinite},
    {"isclose", is_close},
    {"silu", sigmoid_weighted},
    {"softplus",
     [](const Traced& node) { return node.add("Activation", {node.operand(0)}, {{"act_type", "softrelu"}}); }},
    {"gelu", [](const Traced& node) { return node.add("LeakyReLU", {node.operand(0)}, {{"act_type", "gelu"}}); }},
    {"leaky_relu", [](const Traced& node) { return node.add("LeakyReLU", {node.operand(0)}, node.attrs); }},
    {"cast checked_cast", convert_to},
    {"copy copyto contiguous", [](const Traced& node) { return node.add("_copy", {node.operand(0)}); }},
    {"detach stop_gradient", [](const Traced& node) { return node.add("BlockGrad", {node.operand(0)}); }},
    {"assign", assigned},

    {"sum mean prod max min nansum nanprod", reduction},
    {"any", [](const Traced& node) { return reduced(node, "max", nonzero(node)); }},
    {"all", [](const Traced& node) { return reduced(node, "min", nonzero(node)); }},
    {"norm", norm_of},
    {"sum_of_squares", scaled_squares},
    {"logsumexp", log_sum_exp},
    {"var", variance},
    {"std", [](const Traced& node) { return node.add("sqrt", {variance(node)}); }},
    {"argmax argmin", extreme_position},
    {"sort argsort topk", nullptr, order},

    {"zeros ones full random_uniform random_normal random_randint", nullptr, created},
    {"full_like",
     [](const Traced& node) {
       return node.add("_plus_scalar", {node.add("zeros_like", {node.operand(0)})},
                       {{"scalar", node.attr("fill_value")}});
     }},
    {"random_bernoulli", random_bits},
    {"random_permutation", permutation},
};

}  // namespace

Term spell_binary(const Traced& node, std::string_view op, const Term& a, const Term& b) {
  // With the number first, a comparison is turned round.
  const bool is_turned = is_number(a) && (op.starts_with("less") || op.starts_with("greater"));
  const std::string name = !is_turned               ? std::string(op)
                           : op.starts_with("less") ? "greater" + std::string(op.substr(4))
                                                    : "less" + std::string(op.substr(7));
  const Binary& binary = *std::ranges::find(binary_ops(), name, &Binary::op);
  if (!is_number(a) && !is_number(b)) return node.add(words(binary.broadcast)[0], {a, b});
  const char* names = is_number(a) && binary.scalar_first != nullptr ? binary.scalar_first : binary.scalar;
  return node.add(words(names)[0], {is_number(a) ? b : a},
                  {{"scalar", (is_number(a) ? a : b).like.item<double>()}});
}

std::vector<Spelling> arithmetic_spellings() {
  std::vector<Spelling> spellings(std::begin(kSpellings), std::end(kSpellings));
  for (const Binary& op : binary_ops()) spellings.push_back({op.op, binary});
  return spellings;
}

}  // namespace ndrt::detail::symbol_json

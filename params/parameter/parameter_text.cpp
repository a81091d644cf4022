// The listing and the summary.

#include <algorithm>
#include <ostream>

#include "ops/internal/statistics.h"
#include "params/internal/parameter_impl.h"
#include "params/internal/text.h"
#include "runtime/internal/checks.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace {

using detail::ParameterImpl;
using detail::printable;
using detail::Row;
using detail::Snapshot;
using detail::snapshot_of;

constexpr std::size_t kTextColumns = 4;  // The columns after these hold numbers, and are aligned right.

Row describe(const ParameterImpl& state) {
  Row row{{state.name, state.shape_text(), to_string(state.dtype),
           state.contexts.empty() ? "-" : fmt::to_string(fmt::join(state.contexts, ","))}};
  if (state.copies.empty()) {
    row.remark = state.is_deferred() ? "deferred" : "not initialized";
    return row;
  }
  row.cells.push_back(fmt::to_string(state.copies[0].nbytes()));
  try {
    const detail::Statistics statistics = detail::statistics_of(state.copies[0]);
    for (const double figure : {statistics.lowest, statistics.highest, statistics.mean, statistics.deviation}) {
      row.cells.push_back(fmt::format("{:.4g}", figure));
    }
    row.cells.push_back(fmt::format("{:.0f}", statistics.non_finite));
    if (const auto error = detail::pending_error(state.copies[0])) {
      row.remark = fmt::format("[pending error: {}]", error->what());
    }
  } catch (const std::exception& error) {
    row.remark = fmt::format("[values unavailable: {}]", error.what());
  }
  return row;
}

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return escaped;
}

std::string to_html(const std::vector<Row>& rows, std::string_view caption) {
  std::string html = fmt::format("<table>\n<caption>{}</caption>\n", escape_html(caption));
  for (const Row& row : rows) {
    html += "<tr>";
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      html += fmt::format(R"(<{0} style="text-align:{1}">{2}</{0}>)", &row == rows.data() ? "th" : "td",
                          i < kTextColumns ? "left" : "right", escape_html(row.cells[i]));
    }
    if (!row.remark.empty()) {
      html +=
          fmt::format(R"(<td colspan="{}" style="text-align:left">{}</td>)",
                      std::max<std::size_t>(rows[0].cells.size() - row.cells.size(), 1), escape_html(row.remark));
    }
    html += "</tr>\n";
  }
  return html + "</table>";
}

std::vector<Row> describe(const ParameterDict& dict) {
  std::vector<Row> rows = {
      {{"name", "shape", "dtype", "context", "bytes", "min", "max", "mean", "std", "non-finite"}}};
  for (const Parameter& parameter : dict) rows.push_back(describe(*snapshot_of(parameter)));
  return rows;
}

std::string describe_totals(const ParameterDict& dict) {
  std::int64_t values = 0;
  std::int64_t bytes = 0;
  for (const Parameter& parameter : dict) {
    const Snapshot state = snapshot_of(parameter);
    values += state->copies.empty() ? 0 : state->copies[0].size();
    bytes += state->copies.empty() ? 0 : state->copies[0].nbytes();
  }
  return fmt::format("{}, {} values, {}", detail::counted(dict.size(), "parameter"), values,
                     detail::describe_bytes(bytes));
}

}  // namespace

std::string to_string(const Parameter& parameter) {
  return detail::text_or("Parameter", [&] {
    const Snapshot state = snapshot_of(parameter);
    return fmt::format("{} {} (shape={}, dtype={})", state->is_constant ? "Constant" : "Parameter",
                       printable(state->name), state->shape_text(), state->dtype);
  });
}

std::string to_string(const ParameterDict& dict) {
  return detail::text_or("ParameterDict", [&] {
    std::string lines;
    for (const Parameter& parameter : dict) lines += fmt::format("  {}\n", parameter);
    return fmt::format("{}{}(\n{})", printable(dict.prefix()), dict.prefix().empty() ? "" : " ",
                       lines.empty() ? "\n" : lines);
  });
}

std::ostream& operator<<(std::ostream& out, const Parameter& parameter) { return out << to_string(parameter); }
std::ostream& operator<<(std::ostream& out, const ParameterDict& dict) { return out << to_string(dict); }

std::string ParameterDict::summary() const {
  return detail::text_or("ParameterDict",
                         [&] { return detail::align(describe(*this), kTextColumns) + describe_totals(*this); });
}

std::string ParameterDict::summary_as_html() const {
  return detail::text_or("ParameterDict", [&] { return to_html(describe(*this), describe_totals(*this)); });
}

}  // namespace ndrt

// Makes an initializer from its name or its JSON form.

#include <ndrt/params/initializer.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "runtime/internal/fail.h"

namespace ndrt::init {
namespace {

using detail::fail;
using Json = nlohmann::json;

/// A string, a number, or nested lists of numbers.
struct Argument {
  std::optional<std::string> text;
  std::optional<std::int64_t> whole;  ///< The last number, if it was written as an integer.
  std::vector<double> numbers;
  Shape shape;  ///< An extent is -1 until the first list on that axis has ended.
};

/// Reads `["name", {"key": argument}]`. It builds no tree, since the destructor of nlohmann's allocates, and so
/// would end the process when memory is short.
class FormReader final : public Json::json_sax_t {
 public:
  explicit FormReader(std::string_view text) : text_(text) {}

  // These leave an argument empty, so that the error can name it.
  bool null() override { return stage_ == Stage::arguments && open_lists_.empty(); }
  bool boolean(bool) override { return null(); }
  bool binary(Json::binary_t&) override { return false; }
  bool number_integer(std::int64_t value) override { return add(static_cast<double>(value), value); }
  bool number_unsigned(std::uint64_t value) override {
    if (std::in_range<std::int64_t>(value)) return number_integer(static_cast<std::int64_t>(value));
    return add(static_cast<double>(value), std::nullopt);
  }
  bool number_float(double value, const std::string&) override { return add(value, std::nullopt); }

  bool string(std::string& value) override {
    if (stage_ == Stage::arguments) {
      current_->text = value;
      return open_lists_.empty();
    }
    name = value;
    return advance_from(Stage::name);
  }

  bool start_object(std::size_t) override { return advance_from(Stage::named); }
  bool key(std::string& key) override {
    current_ = &(arguments[key] = {});
    return true;
  }
  bool end_object() override { return advance_from(Stage::arguments); }

  bool start_array(std::size_t) override {
    if (stage_ != Stage::arguments) return advance_from(Stage::start);
    if (open_lists_.size() == current_->shape.size()) {
      if (!current_->numbers.empty()) return false;
      current_->shape.push_back(-1);
    }
    if (!open_lists_.empty()) ++open_lists_.back();
    open_lists_.push_back(0);
    return true;
  }

  bool end_array() override {
    if (stage_ != Stage::arguments) return stage_ == Stage::end;
    const std::int64_t length = open_lists_.back();
    open_lists_.pop_back();
    std::int64_t& extent = current_->shape[open_lists_.size()];
    if (extent >= 0 && extent != length)
      fail(ErrorKind::value, "Constant: expected lists of one length on axis {} of its value", open_lists_.size());
    extent = length;
    return true;
  }

  bool parse_error(std::size_t, const std::string&, const Json::exception& error) override {
    fail(ErrorKind::value, "cannot read the initializer {:.200}: {}", text_, error.what());
  }

  std::string name;
  std::map<std::string, Argument> arguments;

 private:
  enum class Stage { start, name, named, arguments, end };

  bool advance_from(Stage expected) {
    return std::exchange(stage_, static_cast<Stage>(static_cast<int>(expected) + 1)) == expected;
  }

  bool add(double number, std::optional<std::int64_t> whole) {
    if (stage_ != Stage::arguments || open_lists_.size() != current_->shape.size()) return false;
    if (!open_lists_.empty()) ++open_lists_.back();
    current_->numbers.push_back(number);
    current_->whole = whole;
    return true;
  }

  std::string_view text_;
  Stage stage_ = Stage::start;
  Argument* current_ = nullptr;
  std::vector<std::int64_t> open_lists_;  ///< The entries so far in each.
};

/// Hands out each argument once, so that those left over are unknown.
class Arguments {
 public:
  Arguments(std::string_view initializer, std::map<std::string, Argument> given)
      : initializer_(initializer), given_(std::move(given)) {}

  std::optional<Argument> take(const char* name) {
    auto found = given_.extract(name);
    return found ? std::optional(std::move(found.mapped())) : std::nullopt;
  }

  double number(const char* name, double fallback) {
    const std::optional<Argument> given = take(name);
    if (!given) return fallback;
    if (given->numbers.empty() || !given->shape.empty()) refuse(name, "a number");
    return given->numbers[0];
  }

  std::string text(const char* name, const char* fallback) {
    const std::optional<Argument> given = take(name);
    if (!given) return fallback;
    if (!given->text) refuse(name, "a string");
    return *given->text;
  }

  void check_all_taken() const {
    if (given_.empty()) return;
    fail(ErrorKind::value, "initializer '{}' has no argument '{}'", initializer_, given_.begin()->first);
  }

 private:
  [[noreturn]] void refuse(const char* name, const char* expected) const {
    fail(ErrorKind::value, "initializer '{}': expected {} as {}", initializer_, expected, name);
  }

  std::string_view initializer_;
  std::map<std::string, Argument> given_;
};

Initializer constant_of(const std::optional<Argument>& value) {
  if (!value || value->numbers.empty())
    fail(ErrorKind::value, "Constant needs a value: a number, or lists of them");
  if (!value->shape.empty()) return Constant(array(value->numbers, value->shape, cpu()));
  return value->whole ? Constant(*value->whole) : Constant(value->numbers[0]);
}

Initializer make(const std::string& name, Arguments& given) {
  if (name == "zero" || name == "zeros") return Zero();
  if (name == "one" || name == "ones") return One();
  if (name == "bilinear") return Bilinear();
  if (name == "constant") return constant_of(given.take("value"));
  if (name == "uniform") return Uniform(given.number("scale", 0.07));
  if (name == "normal") return Normal(given.number("sigma", 0.01));
  if (name == "lstmbias") return LSTMBias(given.number("forget_bias", 1));
  if (name == "orthogonal") return Orthogonal(given.number("scale", 1.414), given.text("rand_type", "uniform"));
  if (name == "msraprelu") return MSRAPrelu(given.text("factor_type", "avg"), given.number("slope", 0.25));
  if (name == "xavier") {
    return Xavier(given.text("rnd_type", "uniform"), given.text("factor_type", "avg"),
                  given.number("magnitude", 3));
  }
  fail(ErrorKind::value,
       "there is no initializer '{}'; there are bilinear, constant, lstmbias, msraprelu, normal, ones, orthogonal, "
       "uniform, xavier and zeros",
       name);
}

}  // namespace

Initializer create(std::string_view text) {
  // The parser would take it for the end.
  if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos)
    fail(ErrorKind::value, "cannot read the initializer {:.200}: it has a NUL at byte {}", text.substr(0, nul),
         nul);
  FormReader form(text);
  if (!text.starts_with('[')) {
    form.name = text;
  } else if (!Json::sax_parse(text, &form)) {
    fail(ErrorKind::value, R"(expected an initializer such as ["uniform", {{"scale": 0.1}}], got {:.200})", text);
  }
  std::ranges::transform(form.name, form.name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  Arguments given(form.name, std::move(form.arguments));
  Initializer initializer = make(form.name, given);
  given.check_all_taken();
  return initializer;
}

}  // namespace ndrt::init

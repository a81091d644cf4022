#pragma once

// An op's options are a plain struct. A table of its fields lets callers that know only names set them.

#include <ndrt/ops/detail/record_list.h>
#include <ndrt/runtime/context.h>
#include <ndrt/runtime/dtype.h>
#include <ndrt/runtime/shape.h>

#include <memory>
#include <optional>
#include <string>
#include <typeinfo>
#include <variant>
#include <vector>

namespace ndrt {

/// The value of one option. A default-constructed one is Python's None. Any value may be given as the text that
/// MXNet would write for it: "True", "1e-05", "(3, 3)", "(0.5, None)", "None", "gpu(0)".
class Attr {
 public:
  /// For entries that a Shape cannot hold: `Attr::Tuple{1, std::nullopt}`.
  using Tuple = std::vector<Attr>;
  using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string, Shape, DType, Context, Tuple>;

  Attr() = default;
  Attr(std::nullopt_t) {}
  template <std::integral Integer>
  Attr(Integer value) : value_(std::conditional_t<std::is_same_v<Integer, bool>, bool, std::int64_t>(value)) {}
  template <std::floating_point Real>
  Attr(Real value) : value_(static_cast<double>(value)) {}
  Attr(const char* text) : value_(std::string(text)) {}
  Attr(std::string text) : value_(std::move(text)) {}
  Attr(const Shape& values) : value_(values) {}
  Attr(std::initializer_list<std::int64_t> values) : value_(Shape(values)) {}
  template <std::floating_point Real>
  Attr(std::initializer_list<Real> values) : value_(Tuple(values.begin(), values.end())) {}
  template <class T>
  Attr(const std::vector<T>& values) : value_(Tuple(values.begin(), values.end())) {}
  template <class T>
  Attr(const std::optional<T>& value) : Attr(value ? Attr(*value) : Attr()) {}
  Attr(DType dtype) : value_(dtype) {}
  Attr(Context context) : value_(context) {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

/// As Python would write it.
NDRT_API std::string to_string(const Attr& attr);

struct NamedAttr {
  std::string name;
  Attr value;
};

using Attrs = std::vector<NamedAttr>;

/// What a field holds. A `number` stays an integer if it was given as one. `integers` and `reals` are tuples.
enum class AttrType { boolean, integer, real, number, text, shape, dtype, context, choice, integers, reals };

/// One member of an options struct. Make it with `field`.
struct Field {
  const char* name = nullptr;
  const char* doc = nullptr;
  /// For an enum: the names of its values, in order.
  detail::RecordList<const char*, 8> choices;
  void (*set)(const Field& field, void* options, const Attr& attr) = nullptr;
  Attr (*get)(const Field& field, const void* options) = nullptr;
  AttrType type = AttrType::text;
  bool optional = false;  ///< It may be None.
  bool required = false;  ///< It has no default, so a call by name must give it.
};

/// `required(field<...>(...))`.
constexpr Field required(Field field) {
  field.required = true;
  return field;
}

/// An options struct, described. Make it with `describe_options`.
struct OptionsDef {
  const std::type_info* type = nullptr;
  /// A copy of `source`, or the defaults if that is null.
  std::shared_ptr<void> (*create)(const void* source) = nullptr;
  detail::RecordList<Field, 16> fields;
};

namespace detail {

// Each throws unless `attr` fits.
NDRT_API void assign(bool& value, const Attr& attr);
NDRT_API void assign(std::int64_t& value, const Attr& attr);
NDRT_API void assign(double& value, const Attr& attr);
NDRT_API void assign(std::string& value, const Attr& attr);
NDRT_API void assign(Shape& value, const Attr& attr);
NDRT_API void assign(DType& value, const Attr& attr);
NDRT_API void assign(Context& value, const Attr& attr);
/// For a number that keeps its kind, since a double cannot hold every int64.
NDRT_API void assign(Attr& number, const Attr& attr);
NDRT_API int find_choice(const Field& field, const Attr& attr);
/// None has no entries, and a single value has one.
NDRT_API Attr::Tuple entries_of(const Attr& attr);

template <class T>
void assign(std::vector<T>& values, const Attr& attr);

template <class T>
void assign(std::optional<T>& value, const Attr& attr) {
  if (std::holds_alternative<std::monostate>(attr.value())) return value.reset();
  assign(value.emplace(), attr);
}

template <class T>
void assign(std::vector<T>& values, const Attr& attr) {
  values.clear();
  for (const Attr& entry : entries_of(attr)) assign(values.emplace_back(), entry);
}

template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;
template <class T>
inline constexpr bool kIsTuple = false;
template <class T>
inline constexpr bool kIsTuple<std::vector<T>> = true;

template <class T>
constexpr AttrType attr_type() {
  if constexpr (kIsOptional<T>) return attr_type<typename T::value_type>();
  if constexpr (kIsTuple<T>) {
    return attr_type<typename T::value_type>() == AttrType::integer ? AttrType::integers : AttrType::reals;
  }
  if (std::is_same_v<T, bool>) return AttrType::boolean;
  if (std::is_integral_v<T>) return AttrType::integer;
  if (std::is_floating_point_v<T>) return AttrType::real;
  if (std::is_same_v<T, Attr>) return AttrType::number;
  if (std::is_base_of_v<Shape, T>) return AttrType::shape;
  if (std::is_same_v<T, DType>) return AttrType::dtype;
  if (std::is_same_v<T, Context>) return AttrType::context;
  return std::is_enum_v<T> ? AttrType::choice : AttrType::text;
}

template <class Owner, class T>
Owner owner_of(T Owner::*);

template <auto Member, class Options>
struct FieldAccess {
  using T = std::remove_reference_t<decltype(std::declval<Options&>().*Member)>;
  static constexpr bool kIsChoice = attr_type<T>() == AttrType::choice;

  static void set(const Field& field, void* options, const Attr& attr) {
    T& value = static_cast<Options*>(options)->*Member;
    if constexpr (kIsChoice) {
      value = static_cast<T>(find_choice(field, attr));
    } else {
      assign(value, attr);
    }
  }

  static Attr get(const Field& field, const void* options) {
    const T& value = static_cast<const Options*>(options)->*Member;
    if constexpr (kIsChoice) {
      return field.choices[static_cast<std::size_t>(value)];
    } else {
      return value;
    }
  }
};

}  // namespace detail

/// `field<&SoftmaxOptions::axis>("axis", "The axis that sums to 1.")`. The member is a bool, int64_t, double,
/// std::string, Shape, Axes, DType or Context, an optional of one, or an enum whose names are `choices`. For a
/// tuple it is a std::vector of int64_t, of double, or of an optional of either.
/// For an inherited member, name the derived struct too: `field<&Base::axis, Derived>(...)`.
template <auto Member, class Options = decltype(detail::owner_of(Member))>
constexpr Field field(const char* name, const char* doc, const decltype(Field::choices)& choices = {}) {
  using Access = detail::FieldAccess<Member, Options>;
  using T = typename Access::T;
  return {name, doc, choices, Access::set, Access::get, detail::attr_type<T>(), detail::kIsOptional<T>};
}

/// `fields` may be a named array, of any length.
template <class Options>
constexpr OptionsDef describe_options(const decltype(OptionsDef::fields)& fields) {
  const auto create = [](const void* source) -> std::shared_ptr<void> {
    return source == nullptr ? std::make_shared<Options>()
                             : std::make_shared<Options>(*static_cast<const Options*>(source));
  };
  return {&typeid(Options), create, fields};
}

template <class Options, std::same_as<Field>... Fields>
constexpr OptionsDef describe_options(const Fields&... fields) {
  using List = decltype(OptionsDef::fields);
  static_assert(sizeof...(Fields) <= List::kCapacity, "pass this many fields as a constexpr array");
  return describe_options<Options>(List{fields...});
}

}  // namespace ndrt

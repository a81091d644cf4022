#pragma once

#include <ndrt/params/parameter.h>

namespace ndrt {

namespace detail {
struct Sharing;
}

struct SaveOptions {
  std::string strip_prefix = {};  ///< Left out of every name in the file.
};

/// Which dtype wins when LoadOptions::cast_dtype allows the two to differ.
enum class DTypeSource { current, saved };

struct LoadOptions {
  /// Where parameters that were never initialized go; the default is cpu(0). The others must be there already.
  Contexts ctx = {};
  bool allow_missing = false;       ///< Allows parameters that the file lacks.
  bool ignore_extra = false;        ///< Allows arrays that are no parameter's.
  std::string restore_prefix = {};  ///< Put in front of every name in the file.
  bool cast_dtype = false;
  DTypeSource dtype_source = DTypeSource::current;
  /// Turns a name in the file, less "arg:" or "aux:", into the one to use, before `restore_prefix` is put in front.
  /// An empty result leaves the array out.
  std::function<std::string(const std::string& name)> rename = {};
};

/// A shared handle to parameters by full name, in the order in which they were added. A call that throws changes
/// none of them.
class NDRT_API ParameterDict {
 public:
  explicit ParameterDict(std::string prefix = {});
  /// `get` reuses the parameters that it finds in `shared`, or in what that shares in turn.
  ParameterDict(std::string prefix, const ParameterDict& shared);

  // Declared so that there is no move, which would leave a handle to nothing.
  ParameterDict(const ParameterDict&) = default;
  ParameterDict& operator=(const ParameterDict&) = default;
  ~ParameterDict() = default;

  const std::string& prefix() const { return state_->prefix; }
  std::size_t size() const { return state_->parameters.size(); }
  auto begin() const { return state_->parameters.cbegin(); }
  auto end() const { return state_->parameters.cend(); }
  bool contains(std::string_view full_name) const { return state_->positions.contains(full_name); }
  /// Throws, suggesting the nearest name, if there is none.
  Parameter operator[](std::string_view full_name) const;

  /// The parameter named prefix + `name`, made if it is new. An existing one gains the extents that it lacked,
  /// and must agree with whatever else is given.
  Parameter get(std::string_view name, const Shape& shape, const ParameterOptions& options = {});
  Parameter get(std::string_view name, std::nullopt_t shape = std::nullopt, const ParameterOptions& options = {});
  Parameter get_constant(std::string_view name, const NDArray& value);

  /// Adds one parameter under its own name, or those of `other`. Two different ones of one name are an error.
  Parameter add(const Parameter& parameter);
  void update(const ParameterDict& other);

  /// `initializer` serves those that have none of their own. Its default is Uniform(0.07).
  void initialize(const init::Initializer& initializer = {}, const Contexts& contexts = {},
                  const InitializeOptions& options = {}) const;
  void zero_grad() const;
  void reset_ctx(const Contexts& contexts) const;
  void cast(DType dtype) const;

  /// A table of each parameter's context, size, range, mean, deviation and count of NaNs and infinities,
  /// computed on its device. It never throws.
  std::string summary() const;
  /// The same table as HTML, for a notebook.
  std::string summary_as_html() const;

  /// In MXNet's list format: see ndrt::save. Several copies are saved as their mean.
  void save(const std::filesystem::path& path, const SaveOptions& options = {}) const;
  /// `save` for destructors.
  Status try_save(const std::filesystem::path& path, const SaveOptions& options = {}) const noexcept;
  /// Needs no `initialize`, and fills in unknown extents. A leading "arg:" or "aux:" in a name is dropped.
  void load(const std::filesystem::path& path, const LoadOptions& options = {}) const;
  void load(const ArrayFile& file, const LoadOptions& options = {}) const;
  /// `load` from arrays that are in memory.
  void load_dict(const NamedArrays& arrays, const LoadOptions& options = {}) const;

 private:
  friend struct detail::Sharing;

  struct State {
    std::string prefix;
    std::vector<std::shared_ptr<const State>> shared;
    std::vector<Parameter> parameters;
    std::map<std::string, std::size_t, std::less<>> positions;
  };

  Parameter find_or_make(std::string_view name, const Shape* shape, const ParameterOptions& options);
  void check_can_add(const Parameter& parameter) const;

  std::shared_ptr<State> state_;
};

/// MXNet's listing: the prefix, then a line for each parameter, in brackets.
NDRT_API std::string to_string(const ParameterDict& dict);
NDRT_API std::ostream& operator<<(std::ostream& out, const ParameterDict& dict);

}  // namespace ndrt

#pragma once

// The record that defines a built-in layer or loss, and what its functions are given.

#include <ndrt/gluon/rnn.h>
#include <ndrt/ops/op.h>

#include "gluon/internal/block_tree.h"

namespace ndrt::detail {

struct NDRT_API ParameterDef {
  /// Makes the parameter, or finds it among those that `params` shares.
  Parameter make(ParameterDict params, const init::Initializer& initializer) const;

  std::string name;
  Shape shape;  ///< The layer's op completes an extent of 0, at the first call.
  init::Initializer init = {};
  std::optional<DType> dtype = std::nullopt;
  bool present = true;  ///< Otherwise the op gets an undefined array in its place.
  bool trained = true;
  bool differentiable = true;                       ///< Otherwise no `grad_req` gives it a gradient.
  bool state = false;                               ///< The op writes it, and it can never have a gradient.
  bool stays_float32 = false;                       ///< A cast to a half type gives it float32.
  std::string init_option = name + "_initializer";  ///< The field that `init` came from.
  std::string saved_name = name;                    ///< What MXNet 1.9.1 calls it in a file.
};

/// The sizes of a recurrent layer, whose parameters are declared in the order of RNNWeights.
struct NDRT_API RecurrentSizes {
  std::int64_t directions() const { return bidirectional ? 2 : 1; }
  /// Of each weight and bias.
  std::int64_t rows() const;
  std::vector<Shape> state_shapes(std::int64_t batch_size) const;

  RNNMode mode;
  std::int64_t hidden_size;
  std::int64_t num_layers;
  bool bidirectional;
  std::int64_t projection_size = 0;  ///< If not 0, each direction has a fifth parameter.
};

/// What a layer consists of, given its options.
struct Declaration {
  std::vector<InputDef> inputs = {{.name = "x"}};
  std::vector<ParameterDef> parameters;
  /// If set, the layer's child `act` is applied to its output. This names that Activation, or is empty for none.
  std::optional<std::string> activation;
  std::string no_activation;  ///< What is printed in the place of an `act` that is not there.
  std::string alias;          ///< What the automatic prefix begins with, if not the type's name.
  std::optional<RecurrentSizes> recurrent;
  std::int64_t batch_axis = 0;  ///< Of a loss.
};

class LayerCall;
using gluon::rnn::LayerResult;

/// One layer or loss. Make it with `layer_record`.
struct LayerDef {
  const char* name;
  const char* doc;
  OptionsDef options;
  void (*declare)(const void* options, Declaration& layer);
  LayerResult (*forward)(const void* options, const LayerCall& call);
  std::string (*describe)(const void* options, const Layer& layer);
};

/// `Options` holds the constructor's arguments, which `fields` lists in MXNet's order, and has three functions:
/// - `declare` checks the arguments, and fills in a Declaration;
/// - `forward` calls ops and reads no values, so that it can be traced and can run on placeholders. It returns an
///   array, or a LayerResult if it has states too;
/// - `describe` gives what is printed in brackets after the type's name.
template <class Options>
constexpr LayerDef layer_record(const char* name, const char* doc, const auto&... fields) {
  return {name,
          doc,
          describe_options<Options>(fields...),
          [](const void* self, Declaration& layer) { static_cast<const Options*>(self)->declare(layer); },
          [](const void* self, const LayerCall& call) {
            return LayerResult{static_cast<const Options*>(self)->forward(call)};
          },
          [](const void* self, const Layer& layer) { return static_cast<const Options*>(self)->describe(layer); }};
}

// The records, by Python's module.
NDRT_API std::vector<const LayerDef*> nn_records();
NDRT_API std::vector<const LayerDef*> rnn_records();
NDRT_API std::vector<const LayerDef*> loss_records();

/// A record with its options: all that a built-in block adds to a Block, in any language.
class NDRT_API Layer {
 public:
  /// Throws if an option is bad.
  Layer(const LayerDef& record, std::shared_ptr<const void> options);
  template <class Options>
  static Layer of(const LayerDef& record, Options options) {
    return {record, std::make_shared<const Options>(std::move(options))};
  }

  const LayerDef& record() const { return *record_; }
  const void* options() const { return options_.get(); }
  const Declaration& declared() const { return declared_; }

  /// Gives the layer its block's parameters, and the names that errors use. It must come before the calls below.
  void bind(const std::string& type_name, const std::string& name, const NamedParameters& registered);
  /// Throws if that parameter is not present.
  const Parameter& parameter(std::size_t position) const;

  /// Completes deferred parameters first. It leaves the child `act` to the block.
  LayerResult run(ArraySpan inputs) const;
  /// With an array for each declared parameter, in place of the block's own.
  LayerResult run_on(ArraySpan inputs, ArraySpan parameters) const;
  /// `activation` is how the child `act` prints, or empty.
  std::string describe(const std::string& activation) const;
  /// "3 -> 5", or "None -> 5" while the first parameter's number of columns is unknown.
  std::string describe_mapping(std::int64_t outputs) const;

 private:
  friend class LayerCall;

  const LayerDef* record_;
  std::shared_ptr<const void> options_;
  Declaration declared_;
  std::string type_name_;
  std::string title_;
  std::vector<std::optional<Parameter>> parameters_;
};

/// Given to a record's `forward`.
class NDRT_API LayerCall {
 public:
  LayerCall(const Layer& layer, ArraySpan inputs, ArraySpan parameters)
      : layer_(layer), inputs_(inputs), parameters_(parameters) {}

  const Declaration& declared() const { return layer_.declared_; }
  /// "Dense 'dense0'", for errors.
  const std::string& title() const { return layer_.title_; }

  /// Undefined for an optional input that was left out.
  const NDArray& input(std::size_t i) const { return i < inputs_.size() ? inputs_[i] : absent_; }
  /// For checks: unlike `input(i).shape()`, it does not tie a traced graph to that shape.
  const Shape& shape(std::size_t i) const;
  /// The copy that is on the first input's context.
  NDArray parameter(std::size_t position) const;
  /// Throws unless that extent of a parameter is `features`, or unknown.
  void check_features(std::size_t position, std::size_t axis, std::int64_t features) const;

 private:
  const Layer& layer_;
  ArraySpan inputs_;
  ArraySpan parameters_;
  NDArray absent_;
};

/// For a deferred parameter, a placeholder that an op can complete.
NDRT_API NDArray data_or_placeholder(const Parameter& parameter, Context context);

// For `declare`. Each throws unless an argument is `lowest` or more, a probability, or one of two words.
void check_size(const char* argument, std::int64_t value, std::int64_t lowest = 1);
void check_rate(const char* argument, double value);
void check_choice(const char* argument, std::string_view value, const char* first, const char* second);

/// As Python prints a float.
std::string float_text(double value);

/// The text from which `init::create` makes `initializer`, or None.
Attr initializer_text(const init::Initializer& initializer);

/// A field that only shows its default: Python hands its own initializers to ParameterDef::make.
template <auto Member, class Options>
constexpr Field initializer_field(const char* name,
                                  const char* doc = "For that parameter. None leaves it to `initialize`.") {
  const auto get = [](const Field&, const void* options) {
    return initializer_text(static_cast<const Options*>(options)->*Member);
  };
  return {.name = name, .doc = doc, .set = [](const Field&, void*, const Attr&) {}, .get = get, .optional = true};
}

template <class Options>
constexpr Field kDTypeField =
    field<&Options::dtype, Options>("dtype", "By default float32, or that of the parameters which it shares.");

}  // namespace ndrt::detail

// Blocks. ndrt/gluon gives them MXNet's signatures, and calls the forward of a block that is written in Python.

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include "gluon/internal/block_state.h"
#include "ops/internal/tape.h"
#include "python_bindings/src/initializers.h"

namespace ndrt::python {
namespace {

using detail::BlockState;
using gluon::Block;
using gluon::BlockOptions;
using MaybeArray = std::optional<NDArray>;
using NamedParameters = std::vector<std::pair<std::string, Parameter>>;

/// A layer's arguments by name. A wrong type is an error that names the argument.
class Arguments {
 public:
  explicit Arguments(nb::dict given) : given_(std::move(given)) {}

  std::int64_t integer(const char* name) const { return read<std::int64_t>(name, "an integer"); }
  double number(const char* name) const { return read<double>(name, "a number"); }
  std::string text(const char* name) const { return read<std::string>(name, "a string"); }
  bool flag(const char* name) const { return static_cast<bool>(nb::bool_(nb::object(given_[name]))); }
  Shape shape(const char* name) const { return to_shape(given_[name]); }
  init::Initializer initializer(const char* name) const { return to_initializer(given_[name]); }
  std::optional<double> weight() const {
    return is_none("weight") ? std::nullopt : std::optional(number("weight"));
  }
  std::optional<DType> dtype() const {
    return is_none("dtype") ? std::nullopt : std::optional(to_dtype(given_["dtype"]));
  }

 private:
  bool is_none(const char* name) const { return nb::object(given_[name]).is_none(); }

  template <class T>
  T read(const char* name, const char* expected) const {
    T value{};
    const nb::object object = given_[name];
    // A block is mostly made before the recording that would miss the gradient.
    if (const NDArray* array = array_in(object); array != nullptr && detail::history_of(*array) != nullptr) {
      throw Error(ErrorKind::type,
                  std::string("an array that autograd tracks cannot be a block's ") + name +
                      ", since its gradient would be lost; compute with ndrt's ops, or pass its item()");
    }
    if (!nb::try_cast(object, value)) refuse_type(std::string("expected ") + expected + " as " + name, object);
    return value;
  }

  nb::dict given_;
};

/// Binds a type that `make` constructs, from a layer's arguments and a block's options.
template <class Made, class... Base, class Make>
nb::class_<Made, Base...> bind_block(nb::module_& module, const char* name, Make make) {
  return nb::class_<Made, Base...>(module, name)
      .def("__init__", [make](Made* self, const nb::dict& given, const BlockOptions& block) {
        new (self) Made(make(Arguments(given), block));
      });
}

/// Gives a block that was just made the names and parameters of one that was pickled.
void restore(const Block& self, const std::string& prefix, bool has_scope,
             const std::map<std::string, int>& counters, const ParameterDict& params,
             const std::optional<ParameterDict>& shared, const NamedParameters& registered) {
  BlockState& state = BlockState::of(self);
  state.prefix = prefix;
  state.has_scope = has_scope;
  state.counters = counters;
  state.params = params;
  state.shared = shared;
  state.was_given_params = false;  // What it shares was settled before it was pickled.
  for (std::size_t i = 0; i < registered.size(); ++i) {
    if (i < state.registered.size()) state.registered[i].parameter = registered[i].second;
    self.register_parameter(registered[i].first, registered[i].second);
  }
}

struct OpenScope {
  std::unique_ptr<gluon::NameScope> scope;
};

void bind_base(nb::module_& module) {
  nb::class_<BlockOptions>(module, "BlockOptions")
      .def(nb::init<std::optional<std::string>, std::optional<ParameterDict>, std::string>(), "prefix"_a.none(),
           "params"_a.none(), "alias"_a);
  nb::class_<OpenScope>(module, "OpenScope").def("close", [](OpenScope& self) { self.scope.reset(); });
  module.def("describe_children", detail::describe_children);

  bind_block<Block>(module, "Block",
                    [](const Arguments&, const BlockOptions& block) { return Block("Block", block); })
      .def("set_type_name",
           [](const Block& self, const std::string& name) { BlockState::of(self).type_name = name; })
      .def_prop_ro("prefix", &Block::prefix)
      .def_prop_ro("name", &Block::name)
      .def("params", &Block::params)
      .def("shared", [](const Block& self) { return BlockState::of(self).shared; })
      .def("registered",
           [](const Block& self) {
             NamedParameters all;
             for (const auto& entry : BlockState::of(self).registered)
               all.emplace_back(entry.name, entry.parameter);
             return all;
           })
      .def("scope_state",
           [](const Block& self) {
             return std::pair(BlockState::of(self).has_scope, BlockState::of(self).counters);
           })
      .def("restore", restore, "prefix"_a, "has_scope"_a, "counters"_a, "params"_a, "shared"_a.none(),
           "registered"_a)
      .def("open_scope", [](const Block& self) { return OpenScope{std::make_unique<gluon::NameScope>(self)}; })
      // Python runs and prints its children itself, so the tree needs only their names and parameters.
      .def("register_child",
           [](const Block& self, const std::string& name, const Block& child) {
             self.register_child(name, std::make_shared<const Block>(child));
           })
      .def("register_parameter", &Block::register_parameter)
      .def("collect_params", [](const Block& self) { return self.collect_params(); })
      .def("describe", &Block::describe)
      .def(
          "forward",
          [](const Block& self, nb::handle x) {
            return without_gil([&, input = expect_array(x, "a block's input")] { return self.forward(input); });
          },
          "x"_a.none())
      .def(
          "save_parameters",
          [](const Block& self, const std::filesystem::path& path, bool deduplicate) {
            self.save_parameters(path, {deduplicate});
          },
          ReleasesGil())
      .def("load_parameters",
           nb::overload_cast<const ArrayFile&, const LoadOptions&>(&Block::load_parameters, nb::const_),
           ReleasesGil());
}

void bind_nn(nb::module_& module) {
  namespace nn = gluon::nn;
  bind_block<nn::Activation, Block>(module, "Activation", [](const Arguments& given, const BlockOptions& block) {
    return nn::Activation(given.text("activation"), block);
  });
  bind_block<nn::Dense, Block>(module, "Dense", [](const Arguments& given, const BlockOptions& block) {
    return nn::Dense(given.integer("units"),
                     {{},
                      given.flag("use_bias"),
                      given.flag("flatten"),
                      given.dtype(),
                      given.initializer("weight_initializer"),
                      given.initializer("bias_initializer"),
                      given.integer("in_units")},
                     block);
  });
  bind_block<nn::Dropout, Block>(module, "Dropout", [](const Arguments& given, const BlockOptions& block) {
    return nn::Dropout(given.number("rate"), given.shape("axes"), block);
  });
  bind_block<nn::Embedding, Block>(module, "Embedding", [](const Arguments& given, const BlockOptions& block) {
    return nn::Embedding(given.integer("input_dim"), given.integer("output_dim"),
                         {given.dtype(), given.initializer("weight_initializer")}, block);
  });
  bind_block<nn::LayerNorm, Block>(module, "LayerNorm", [](const Arguments& given, const BlockOptions& block) {
    return nn::LayerNorm({given.integer("axis"), given.number("epsilon"), given.flag("center"), given.flag("scale"),
                          given.initializer("beta_initializer"), given.initializer("gamma_initializer"),
                          given.integer("in_channels")},
                         block);
  });
  bind_block<nn::Flatten, Block>(module, "Flatten",
                                 [](const Arguments&, const BlockOptions& block) { return nn::Flatten(block); });
}

void bind_rnn(nb::module_& module) {
  namespace rnn = gluon::rnn;
  const auto make = [](const Arguments& given, const BlockOptions& block) -> rnn::Layer {
    const rnn::LayerOptions options{given.text("layout"),
                                    given.number("dropout"),
                                    given.flag("bidirectional"),
                                    given.integer("input_size"),
                                    given.initializer("i2h_weight_initializer"),
                                    given.initializer("h2h_weight_initializer"),
                                    given.initializer("i2h_bias_initializer"),
                                    given.initializer("h2h_bias_initializer"),
                                    given.dtype()};
    const std::int64_t hidden_size = given.integer("hidden_size");
    const std::int64_t num_layers = given.integer("num_layers");
    if (given.text("kind") == "LSTM") return rnn::LSTM(hidden_size, num_layers, options, block);
    if (given.text("kind") == "GRU") return rnn::GRU(hidden_size, num_layers, options, block);
    return rnn::RNN(hidden_size, num_layers, given.text("activation"), options, block);
  };
  bind_block<rnn::Layer, Block>(module, "Recurrent", make)
      .def("state_shapes",
           [](const rnn::Layer& self, std::int64_t batch_size) {
             nb::list shapes;
             for (const Shape& shape : self.state_shapes(batch_size)) shapes.append(to_python(shape));
             return shapes;
           })
      .def(
          "run",
          [](const rnn::Layer& self, const NDArray& x, const std::vector<NDArray>& states,
             const MaybeArray& lengths) {
            gluon::rnn::LayerResult result = self(x, states, lengths.value_or(NDArray()));
            return std::pair(std::move(result.output), std::move(result.states));
          },
          "x"_a, "states"_a, "lengths"_a.none(), ReleasesGil());
}

/// Binds a loss's operator(), which takes as many optional arrays as there are in `Position`.
template <std::size_t... Position, class Loss>
void bind_run(nb::class_<Loss, Block> bound) {
  bound.def(
      "run",
      [](const Loss& self, const NDArray& pred, const NDArray& label, const std::vector<MaybeArray>& rest) {
        return self(pred, label, rest.at(Position).value_or(NDArray())...);
      },
      ReleasesGil());
}

void bind_losses(nb::module_& module) {
  namespace loss = gluon::loss;
  bind_block<loss::Loss, Block>(module, "Loss", [](const Arguments& given, const BlockOptions& block) {
    return loss::Loss("Loss", given.weight(), given.integer("batch_axis"), block);
  });
  bind_run<0>(
      bind_block<loss::L2Loss, Block>(module, "L2Loss", [](const Arguments& given, const BlockOptions& block) {
        return loss::L2Loss({given.number("weight"), given.integer("batch_axis")}, block);
      }));
  bind_run<0>(bind_block<loss::SoftmaxCrossEntropyLoss, Block>(
      module, "SoftmaxCrossEntropyLoss", [](const Arguments& given, const BlockOptions& block) {
        return loss::SoftmaxCrossEntropyLoss(
            {given.integer("axis"), given.flag("sparse_label"), given.flag("from_logits"), given.weight(),
             given.integer("batch_axis")},
            block);
      }));
  bind_run<0, 1, 2>(
      bind_block<loss::CTCLoss, Block>(module, "CTCLoss", [](const Arguments& given, const BlockOptions& block) {
        return loss::CTCLoss({given.text("layout"), given.text("label_layout"), given.weight()}, block);
      }));
}

}  // namespace

void bind_blocks(nb::module_ module) {
  bind_base(module);
  bind_nn(module);
  bind_rnn(module);
  bind_losses(module);
}

}  // namespace ndrt::python

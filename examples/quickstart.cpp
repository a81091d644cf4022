// The main job: initialize, print, take a CTC gradient, save, reload, and print once more while the process exits.

#include <ndrt/ndrt.h>

#include <filesystem>
#include <iostream>

namespace {

/// A global's destructor runs after CUDA has shut down. The values can be printed all the same.
struct Model {
  ndrt::ParameterDict params{"ocr_"};
  ndrt::Parameter weight = params.get("weight", {28, 64});
  ndrt::Parameter bias = params.get("bias", {28}, {.init = ndrt::init::Zero()});

  ~Model() {
    if (!weight.is_initialized()) return;
    std::cout << "\n== Reloaded, and printed during shutdown\n" << params.summary() << weight.data() << '\n';
  }
};

Model model;

void run(const std::filesystem::path& file) {
  const ndrt::Context context = ndrt::Context::best();
  model.params.initialize(ndrt::init::Xavier(), context);
  std::cout << "== Initialized on " << context << '\n' << model.params << '\n' << model.params.summary() << '\n';

  const ndrt::NDArray frames = ndrt::random::normal({2, 50, 64}, context);  // Batch, time, feature.
  const ndrt::NDArray labels = ndrt::array({{3, 1, 4}, {1, 5, 0}});
  ndrt::NDArray loss;
  {
    const ndrt::autograd::Record record;
    const ndrt::NDArray logits = ndrt::matmul(frames, ndrt::transpose(model.weight.data())) + model.bias.data();
    loss = ndrt::ctc_loss(ndrt::transpose(logits, {1, 0, 2}), labels, {.data_lengths = ndrt::array({50, 31})});
  }
  ndrt::autograd::backward(loss);
  std::cout << "\n== CTC loss, for 50 and 31 frames" << loss << "\n\n== Gradient of ocr_weight"
            << model.weight.grad() << '\n';

  model.params.save(file);
  std::cout << "\n== Saved " << file.string() << '\n';
  model.weight.data() = 0;  // So that what is printed last can only have come from the file.
  model.params.load(file);
}

}  // namespace

int main(int argc, char** argv) try {
  run(argc > 1 ? argv[1] : "ocr.params");
  return 0;
} catch (const ndrt::Error& error) {
  std::cerr << "quickstart: " << error.what() << '\n';
  return 1;
}

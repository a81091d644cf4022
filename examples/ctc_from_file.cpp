// Computes the CTC loss and gradient of a batch in a file, and compares them with the file's own, if it has any.

#include <ndrt/ndrt.h>

#include <cmath>
#include <iostream>
#include <string>

namespace {

constexpr const char* kUsage = R"(usage: ctc_from_file FILE [cpu|gpu]

FILE is in MXNet's list format, with the arrays
  logits         (frames, samples, classes), class 0 being the blank
  labels         (samples, length)
  data_lengths   (samples,), optional
  label_lengths  (samples,), optional
  loss, grad     optional: the expected results. The status is 1 if ours differ by more than 1e-5.
)";

/// The largest difference, relative where an expected value is above 1. NaN if either has one.
double largest_difference(const ndrt::NDArray& found, const ndrt::NDArray& expected) {
  if (found.shape() != expected.shape()) return NAN;
  const std::vector<double> ours = found.to_vector<double>();
  const std::vector<double> theirs = expected.to_vector<double>();
  double largest = 0;
  for (std::size_t i = 0; i < ours.size() && !std::isnan(largest); ++i) {
    if (ours[i] != theirs[i])
      largest = std::max(std::abs(ours[i] - theirs[i]) / std::max(1.0, std::abs(theirs[i])), largest);
  }
  return largest;
}

bool run(const char* path, ndrt::Context context) {
  const ndrt::NamedArrays file = ndrt::load(path, context);
  const auto optional = [&](const char* name) { return file.contains(name) ? file.at(name) : ndrt::NDArray(); };
  const auto [loss, grad] = ndrt::ctc_loss_and_grad(
      file.at("logits"), file.at("labels"),
      {.data_lengths = optional("data_lengths"), .label_lengths = optional("label_lengths")});
  const auto total = ndrt::sum(loss).item<double>();
  std::cout << "loss" << loss << "\n\ngradient" << grad << "\n\ntotal loss " << total << '\n';

  bool agrees = true;
  for (const auto& [name, found] : {std::pair{"loss", loss}, std::pair{"grad", grad}}) {
    if (!file.contains(name)) continue;
    const double difference = largest_difference(found, file.at(name));
    std::cout << "largest difference from the file's " << name << ": " << difference << '\n';
    agrees = agrees && difference <= 1e-5;
  }
  return agrees;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string device = argc == 3 ? argv[2] : "";
  if (argc < 2 || argv[1][0] == '-' || (argc > 2 && device != "cpu" && device != "gpu")) {
    std::cerr << kUsage;
    return 2;
  }
  if (device.empty()) return run(argv[1], ndrt::Context::best()) ? 0 : 1;
  return run(argv[1], device == "gpu" ? ndrt::gpu() : ndrt::cpu()) ? 0 : 1;
} catch (const ndrt::Error& error) {
  std::cerr << "ctc_from_file: " << error.what() << '\n';
  return 2;
}

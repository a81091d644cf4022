// Reads lines of text with an exported CTC model, such as cnocr's.

#include <ndrt/graph/model.h>
#include <ndrt/ndrt.h>

#include <fstream>
#include <iostream>

namespace {

namespace fs = std::filesystem;

constexpr const char* kUsage = R"(usage: read_text FOLDER

FOLDER has
  model-symbol.json, model-0000.params  a model whose first output is (frames x lines, classes) probabilities
  classes.txt                           a line for each class but 0, which is the blank
  io.npz                                the array in:data, (lines, 1, height, width), padded on the right
  expected.tsv                          a header, and then a row for each line that starts with its width in pixels
)";

constexpr int kPixelsPerFrame = 4;

std::vector<std::string> lines_of(const fs::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line.substr(0, line.find('\r')));
  return lines;
}

std::vector<int> frame_counts(const fs::path& path) {
  const std::vector<std::string> rows = lines_of(path);
  std::vector<int> counts;
  for (std::size_t i = 1; i < rows.size(); ++i) counts.push_back(std::stoi(rows[i]) / kPixelsPerFrame);
  return counts;
}

void read_text(const fs::path& folder, ndrt::Context ctx) {
  const std::vector<std::string> classes = lines_of(folder / "classes.txt");
  const ndrt::NDArray images = ndrt::ArrayFile(folder / "io.npz").load("in:data", ctx);
  const ndrt::NDArray frames = ndrt::array(frame_counts(folder / "expected.tsv"), ctx);
  const std::int64_t lines = images.shape()[0];

  // The file is a training graph. A Model leaves out its loss, and so needs no labels.
  const auto model =
      ndrt::Model::load(folder / "model-symbol.json", folder / "model-0000.params", {.context = ctx});
  const ndrt::NDArray output = model({{"data", images}})[0];
  const ndrt::NDArray probabilities = ndrt::reshape(output, {-1, lines, output.shape()[1]});

  // A frame is blank unless a class has more than half. Ties go to the first class, so 0.5 for the blank does that.
  probabilities[{ndrt::ellipsis, 0}] = 0.5;
  const auto [labels, lengths] = ndrt::ctc_greedy_decode(probabilities, {.data_lengths = frames});
  for (std::int64_t line = 0; line < lines; ++line) {
    std::vector<int> text = labels[line].to_vector<int>();
    text.resize(lengths[line].item<std::size_t>());
    for (const int label : text) std::cout << classes.at(label - 1);
    std::cout << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2 || argv[1][0] == '-') throw std::runtime_error(kUsage);
  read_text(argv[1], ndrt::Context::best());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}

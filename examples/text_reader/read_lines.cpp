// Prints the text of the lines that train.py saved, with the reader that it exported.

#include <ndrt/graph/model.h>
#include <ndrt/ndrt.h>

#include <fstream>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2 || argv[1][0] == '-') throw std::runtime_error("usage: read_lines FOLDER, where train.py was run");
  const std::filesystem::path folder = argv[1];
  std::string alphabet;
  if (!(std::ifstream(folder / "alphabet.txt") >> alphabet))
    throw std::runtime_error("cannot read " + (folder / "alphabet.txt").string());

  const ndrt::Context ctx = ndrt::Context::best();
  const auto model =
      ndrt::Model::load(folder / "reader-symbol.json", folder / "reader-0000.params", {.context = ctx});
  const ndrt::NDArray images = ndrt::ArrayFile(folder / "lines.params").load("data", ctx);
  const ndrt::NDArray scores = ndrt::swapaxes(model({{"data", images}})[0], 0, 1);  // Frames, lines, classes.
  const auto [labels, lengths] = ndrt::ctc_greedy_decode(scores, {.blank_label = ndrt::BlankLabel::last});
  for (std::int64_t line = 0; line < images.shape(0); ++line) {
    std::vector<int> text = labels[line].to_vector<int>();
    text.resize(lengths[line].item<std::size_t>());
    for (const int label : text) std::cout << alphabet.at(label);
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}

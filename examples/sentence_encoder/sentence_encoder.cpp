// Encodes each line of standard input, and prints how alike the first ten are.
// FOLDER has model.safetensors and vocab.txt of sentence-transformers/all-MiniLM-L6-v2.

#include <iomanip>
#include <iostream>

#include "encoder.h"
#include "tokenizer.h"

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("usage: sentence_encoder FOLDER [VECTORS.npy] < SENTENCES");
  const std::filesystem::path folder = argv[1];
  const Tokenizer tokenize(folder / "vocab.txt");
  const Encoder encode(folder / "model.safetensors", ndrt::Context::best());

  std::vector<ndrt::NDArray> batches;
  for (std::string line; std::cin.peek() != EOF;) {
    Encoder::Sentences sentences;
    while (sentences.size() < 32 && std::getline(std::cin, line)) sentences.push_back(tokenize(line, 256));
    batches.push_back(encode(sentences));
  }
  if (batches.empty()) throw std::runtime_error("standard input has no sentence");

  const ndrt::NDArray vectors = ndrt::concat(batches, 0);
  if (argc > 2) ndrt::save(argv[2], vectors);
  const ndrt::NDArray first = vectors[ndrt::Slice{0, 10}];
  std::cout << std::fixed << std::setprecision(2) << first.matmul(first.transpose()) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "sentence_encoder: " << error.what() << '\n';
  return 2;
}

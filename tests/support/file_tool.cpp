// Lets the Python tests compare the library with NumPy.
//   file_tool gpus                      the number of GPUs
//   file_tool print CONTEXT FILE        each array as it prints, followed by a NUL
//   file_tool resave CONTEXT FILE OUT   loads onto the context, and saves from there

#include <ndrt/ndrt.h>

#include <iostream>

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.at(0) == "gpus") {
    std::cout << ndrt::num_gpus();
    return 0;
  }
  const ndrt::NamedArrays arrays =
      ndrt::load(arguments.at(2), arguments.at(1) == "gpu" ? ndrt::gpu() : ndrt::cpu());
  if (arguments[0] == "resave") {
    ndrt::save(arguments.at(3), arrays);
    return 0;
  }
  for (const ndrt::NamedArray& entry : arrays) std::cout << entry.array << '\0';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

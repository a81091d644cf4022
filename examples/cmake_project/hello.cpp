#include <ndrt/ndrt.h>

#include <iostream>

int main() { std::cout << ndrt::transpose(ndrt::array({{1, 2}, {3, 4}}, ndrt::Context::best())) * 10 << '\n'; }

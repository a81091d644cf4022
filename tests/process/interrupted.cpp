// A SIGINT handler calls exit in the middle of a call, and a global then uses the library:
// process_interrupted WORK THREADS main|worker|nobody FILE

#include <ndrt/ndrt.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <iostream>
#include <map>
#include <thread>

namespace {

using namespace ndrt;

struct Global {
  gluon::nn::Dense dense{300, {.in_units = 300}, {"net_"}};
  NDArray x;
  std::string file;

  ~Global() {
    const ParameterDict params = dense.collect_params();
    const NDArray square = ones({130, 130});
    std::cout << params << params.summary() << x << '\n'
              << sum(invoke("dot", {square, square})).item<int>() << '\n';
    std::cout << (params.try_save(file).error() ? "not saved" : "saved") << '\n';
  }
} global;

/// One of OpenMP's threads.
std::atomic<pthread_t> worker{};

void find_worker() {
  detail::parallel_for(2, 1, [](std::int64_t begin, std::int64_t) {
    if (begin == 1) worker = pthread_self();
  });
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const Parameter weight = global.dense.weight();
  const std::map<std::string, std::function<void()>> works = {
      {"matmul", [] { matmul(global.x, global.x); }},
      {"dense", [] { global.dense(global.x); }},
      {"sum", [] { sum(global.x); }},
      {"parameter", [&] { weight.dtype(); }},
      {"registry", [] { find_op("dot"); }},
  };
  const std::function<void()>& work = works.at(argv[1]);
  set_num_threads(std::atoi(argv[2]));
  global.file = argv[4];
  global.dense.initialize(init::One());
  global.x = ones({300, 300});
  work();
  find_worker();
  std::signal(SIGINT, [](int) { std::exit(3); });  // NOLINT(bugprone-signal-handler): programs do it.
  if (const std::string target = argv[3]; target != "nobody") {
    std::thread([thread = target == "main" ? pthread_self() : worker.load()] {
      usleep(20000);
      pthread_kill(thread, SIGINT);
      pause();
    }).detach();
  }
  while (true) work();
}

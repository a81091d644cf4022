// exit_matrix_cpp DEVICE SITUATION ENDING PLUGIN. See test_exit_matrix.py.

#include <ndrt/ndrt.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <latch>
#include <thread>

namespace {

using namespace ndrt;

struct Holder {
  const char* name;
  NDArray array = {};

  void print() const { std::cout << name << ':' << array << std::endl; }
  ~Holder() { print(); }
};

Holder global{"global"};

Holder& early_static() {
  static Holder holder{"early static"};
  return holder;
}

[[noreturn]] void keep_launching(Context context, std::latch& running) {
  thread_local NDArray x = ones({256, 256}, context);
  for (bool is_first = true;; is_first = false) {
    x = x * 1;
    sum(x).item<float>();
    if (is_first) running.count_down();
  }
}

/// Blocks SIGINT, and has a thread call exit when it comes. That thread's own thread-local then prints.
void exit_on_interrupt() {
  static sigset_t interrupt;
  sigaddset(&interrupt, SIGINT);
  pthread_sigmask(SIG_BLOCK, &interrupt, nullptr);
  std::thread([] {
    int signal = 0;
    sigwait(&interrupt, &signal);
    thread_local const Holder own{"thread-local", global.array};
    std::exit(130);
  }).detach();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string situation = argv[2];
  const std::string ending = argv[3];
  if (ending == "interrupt") exit_on_interrupt();
  early_static();
  std::atexit([] { const Holder holder{"early handler", global.array}; });

  const Context context = std::string(argv[1]) == "gpu" ? gpu() : cpu();
  global.array = full({3}, 7, context);
  if (situation == "threads") {
    static auto* const running = new std::latch(2);
    for (int i = 0; i < 2; ++i) std::thread(keep_launching, context, std::ref(*running)).detach();
    running->wait();
  } else if (situation == "queued") {
    load_plugin(argv[4]);
    global.array = invoke("slow_sevens", {global.array});
  } else if (situation == "fault") {
    load_plugin(argv[4]);
    invoke("wild", {global.array});
  }

  early_static().array = global.array;
  static const Holder late_static{"late static", global.array};
  thread_local const Holder own{"thread-local", global.array};
  std::atexit([] { const Holder holder{"late handler", global.array}; });

  if (ending == "exit") std::exit(3);
  if (ending == "interrupt") {
    kill(getpid(), SIGINT);
    for (;;) pause();
  }
}

// Programs whose end is the test: process_cases CASE CONTEXT [FILE]. test_process.py checks what they leave.

#include <ndrt/ndrt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <iostream>
#include <latch>
#include <map>
#include <thread>

#include "tests/support/gpu_tools.h"

namespace {

using namespace ndrt;

/// Built before any CUDA call, so destroyed after CUDA has shut down.
struct Global {
  Context context;
  std::string file;
  ParameterDict params{"net_"};
  NDArray scratch;
  std::function<void()> last_words;

  ~Global() {
    if (last_words) last_words();
  }
} global;

void report(const std::function<void()>& action) {
  try {
    action();
    std::cout << "succeeded\n";
  } catch (const Error& error) {
    std::cout << "error: " << error.what() << '\n';
  }
}

void initialize() {
  random::seed(7);
  global.params.get("weight", {1024, 512});
  global.params.get("bias", {4}, {.init = init::Constant(0.5)});
  global.params.initialize(init::Xavier(), global.context);
}

void print_and_save() {
  std::cout << global.params.summary() << transpose(global.params["net_weight"].data()) << '\n';
  const Status status = global.params.try_save(global.file);
  std::cout << (status.error() ? status.error()->what() : "saved") << '\n';
}

void print_and_return() {
  initialize();
  std::cout << global.params << '\n';
}

void in_main() {
  initialize();
  print_and_save();
}

void in_destructor() {
  initialize();
  global.last_words = print_and_save;
}

void in_early_handler() {
  std::atexit(print_and_save);
  initialize();
}

void parameters_before_other_arrays() {
  global.scratch = ones({1024, 256}, global.context);
  initialize();
  global.last_words = [] {
    print_and_save();
    std::cout << global.scratch << '\n';
    report([] { global.scratch + 1; });
  };
}

void exit_while_threads_work() {
  thread_local const NDArray own = ones({1000}, global.context);
  static auto* const running = new std::latch(2);
  for (int i = 0; i < 2; ++i) {
    std::thread([context = global.context] {
      thread_local NDArray x = ones({1000}, context);
      x = x + 1;
      running->count_down();
      while (sum(x = x * 1).item<float>() > 0) {
      }
    }).detach();
  }
  running->wait();
  std::cout << own.size() << '\n';
  std::exit(0);
}

void fork_and_exit_while_a_thread_multiplies() {
  static auto* const running = new std::latch(1);
  std::thread([] {
    const NDArray x = ones({500, 500});
    matmul(x, x);
    running->count_down();
    while (matmul(x, x).size() > 0) {
    }
  }).detach();
  running->wait();
  for (int i = 0; i < 5; ++i) {
    if (fork() == 0) std::_Exit(0);
    wait(nullptr);
  }
}

void fork_after_use() {
  set_num_threads(2);
  const auto compute = [] { return sum(matmul(ones({300, 300}), ones({300, 300})) / 300).item<int>(); };
  NDArray held = ones({4}, global.context);
  std::cout << compute() << std::endl;
  const pid_t child = fork();
  if (child == 0) {
    std::cout << "child:" << held << '\n';
    held = NDArray();
    std::cout << compute() << '\n';
    report([] { ones({4}, global.context); });
    std::exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  std::cout << "parent: " << status << ' ' << sum(held).item<int>() << ' ' << compute() << '\n';
}

void count_then_fork() {
  num_gpus();
  if (fork() == 0) {
    std::cout << sum(ones({4}, global.context)).item<int>() << '\n';
    std::exit(0);
  }
  wait(nullptr);
}

void overrun_output() {
  constexpr OpDef kOverrun = {.name = "overrun",
                              .infer = [](Inference& call) { call.output({4}, DType::float32); },
                              .cpu = [](const KernelCall& call) { call.output<float, 1>()(4) = 1; }};
  std::cout << empty({2}) << '\n';
  report([&] { call_op(kOverrun, {}); });
}

#if NDRT_WITH_CUDA
void exit_with_work_queued() {
  global.scratch = zeros({3}, global.context);
  test::slow_fill(nullptr, global.scratch.mutable_data<float>(), 3, 8, 300);
  global.last_words = [] { std::cout << global.scratch << '\n'; };
}

void crash_a_kernel() {
  static constexpr OpDef kWild = {
      .name = "wild",
      .inputs = {{.name = "data"}},
      .infer = [](Inference&) {},
      .gpu = [](const KernelCall& call) { test::write_to_wild_address(call.stream()); }};
  in_destructor();
  NDArray x = ones({4}, global.context) + 1;
  report([&] {
    call_op(kWild, {x});
    waitall();
  });
  report([] { random::uniform({4}, global.context); });
  std::cout << x << '\n';
  x = NDArray();
}
#endif

}  // namespace

int main(int argc, char** argv) {
#define CASE(name) {#name, name}
  const std::map<std::string, void (*)()> cases = {
      CASE(print_and_return),
      CASE(in_main),
      CASE(in_destructor),
      CASE(in_early_handler),
      CASE(parameters_before_other_arrays),
      CASE(exit_while_threads_work),
      CASE(fork_after_use),
      CASE(fork_and_exit_while_a_thread_multiplies),
      CASE(count_then_fork),
      CASE(overrun_output),
#if NDRT_WITH_CUDA
      CASE(exit_with_work_queued),
      CASE(crash_a_kernel),
#endif
  };
  global.context = std::string(argv[2]) == "gpu" ? gpu() : cpu();
  global.file = argc > 3 ? argv[3] : "";
  cases.at(argv[1])();
}

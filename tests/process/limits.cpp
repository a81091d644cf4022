// Work under the system's limits: process_limits CASE [NUMBER]. It prints two results, which test_limits.py checks.

#include <ndrt/ndrt.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <thread>

namespace {

using namespace ndrt;

constexpr int kCannotTest = 77;

void limit(decltype(RLIMIT_AS) resource, rlim_t most) {
  const rlimit both{most, most};
  if (setrlimit(resource, &both) != 0) std::exit(kCannotTest);
}

void leave_room_for(int megabytes) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  limit(RLIMIT_AS, pages * getpagesize() + (static_cast<rlim_t>(megabytes) << 20));
}

void forbid_threads() {
  // The limit does not bind root.
  if (getuid() == 0 && setuid(65534) != 0) std::exit(kCannotTest);
  limit(RLIMIT_NPROC, 1);
  try {
    std::thread([] {}).join();
  } catch (const std::system_error&) {
    return;
  }
  std::exit(kCannotTest);
}

float corner_of_product(std::int64_t edge) {
  return matmul(ones({edge, edge}), ones({edge, edge}))[edge - 1][edge - 1].item<float>();
}

void compute() { std::cout << sum(ones({1 << 18})).item<int>() << ' ' << corner_of_product(128) << std::endl; }

}  // namespace

int main(int argc, char** argv) {
  const std::string name = argv[1];
  set_num_threads(4);
  if (name.ends_with("after_a_product")) corner_of_product(8);
  if (name.starts_with("memory")) leave_room_for(argc > 2 ? std::atoi(argv[2]) : 0);
  if (name == "threads_after_a_fork") {
    compute();
    if (fork() != 0) {
      int status = 0;
      wait(&status);
      return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
    }
  }
  if (name.starts_with("threads")) forbid_threads();
  corner_of_product(8);
  compute();
}

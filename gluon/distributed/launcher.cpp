#include <algorithm>
#include <cstdlib>

#include "gluon/distributed/group.h"

namespace ndrt::detail {
namespace {

struct Launcher {
  const char* name;
  const char* size;
  const char* rank;
  bool sets_both = false;  ///< Its names are so plain that one alone may mean something else.
  const char* other_remedy = "";
};

constexpr Launcher kTorchrun = {"torchrun, or a launcher like it,", "WORLD_SIZE", "RANK", true};

// Those that others imitate come last.
constexpr Launcher kLaunchers[] = {
    // Not SLURM_NTASKS, which the one process of a batch script has too.
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", false, " or srun --mpi=pmix"},
    {"jsrun", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_RANK"},
    {"flux run", "FLUX_JOB_SIZE", "FLUX_TASK_RANK"},
    {"horovodrun", "HOROVOD_SIZE", "HOROVOD_RANK"},
    {"MVAPICH's launcher", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"},
    {"Cray's launcher", "PALS_LOCAL_SIZE", "PALS_RANKID"},
    kTorchrun,
    {"another MPI's launcher", "PMI_SIZE", "PMI_RANK"},
};

bool is_set(const char* name) { return std::getenv(name) != nullptr; }
bool is_under_mpirun() { return number_in_environment("OMPI_COMM_WORLD_SIZE") > 0; }

/// Null unless one has started several processes.
const Launcher* launcher_of_several() {
  const auto* found = std::ranges::find_if(kLaunchers, [](const Launcher& launcher) {
    if (launcher.sets_both && !(is_set(launcher.size) && is_set(launcher.rank))) return false;
    return number_in_environment(launcher.size) > 1 || number_in_environment(launcher.rank) > 0;
  });
  return found == std::end(kLaunchers) ? nullptr : found;
}

[[noreturn]] void refuse(const Launcher& launcher) {
  fail(ErrorKind::state,
       "distributed: {} started this process as one of several, and ndrt cannot reach the others; use Open MPI's "
       "mpirun{}, or make the trainer train alone with kvstore=None (C++: .distributed = false)",
       launcher.name, launcher.other_remedy);
}

}  // namespace

int number_in_environment(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? 0 : std::atoi(text);
}

bool should_join() {
  if (Mpi::size_of_started_world() > 1) return true;
  // Its workers all inherit the one place that an outer launcher gave to it.
  if (is_set("TORCHELASTIC_RUN_ID") && number_in_environment("LOCAL_WORLD_SIZE") > 1) refuse(kTorchrun);
  if (is_under_mpirun()) return true;
  const Launcher* const launcher = launcher_of_several();
  if (is_set("PMIX_RANK")) return launcher != nullptr || number_in_environment("SLURM_STEP_NUM_TASKS") != 1;
  if (launcher != nullptr) refuse(*launcher);
  return false;
}

void check_joined(int ranks) {
  if (ranks > 1 || is_under_mpirun()) return;
  if (const Launcher* launcher = launcher_of_several()) refuse(*launcher);
}

}  // namespace ndrt::detail

#pragma once

// What started this process, by the variables that launchers set.

namespace ndrt::detail {

/// 0 if it is not set.
int number_in_environment(const char* name);

/// Whether this process is one of a job's, and MPI can reach the others. Throws if there are others that it cannot
/// reach, since each would train alone and all would write one checkpoint.
bool should_join();

/// Throws if MPI has found this process alone, though its launcher started several.
void check_joined(int ranks);

}  // namespace ndrt::detail

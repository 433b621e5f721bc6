#pragma once

#include <string>
#include <vector>

#include "base/file_descriptor.hpp"
#include "base/time.hpp"

namespace tailrace::aws {

struct ProgramOutcome {
  std::string output;
  /// The end of what it wrote to stderr. Empty if our stderr is a terminal, which then shows it as it comes.
  std::string error_output;
  /// Continues a sentence, as in "... exited with 1". Empty if it succeeded.
  std::string failure;
};

/// Runs a program from the path, with no shell. It is killed at the timeout, after 1 MiB of output, or if this process
/// exits. It gets our stdin only if that is a terminal, because in a pipe it would take records that are meant for us.
ProgramOutcome run_program(const std::vector<std::string>& words, Duration timeout);

/// This process's controlling terminal, whatever its standard streams are. Not open if there is none.
FileDescriptor open_terminal();

}  // namespace tailrace::aws

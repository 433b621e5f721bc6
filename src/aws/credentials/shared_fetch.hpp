#pragma once

#include <string>
#include <vector>

#include "aws/access.hpp"

namespace tailrace::aws {

/// Lets the clients of a process share one call to STS, one run of a program or one prompt. Whoever asks with the same
/// `inputs` while `fetch` runs gets its outcome, and for 3 seconds after it has succeeded. `inputs` must hold
/// all that decides the result, so that a rewritten key or token counts at once. `fetch` runs under an ExitGuard.
Credentials shared_fetch(const std::vector<std::string>& inputs, const CredentialSource& fetch);

}  // namespace tailrace::aws

// A role that needs a code from a person. Its session is kept in the AWS CLI's own cache, in ~/.aws/cli/cache, so one
// code serves both programs. A code works only once, so without that a second command would have to wait for the next.
#pragma once

#include "aws/access.hpp"

namespace tailrace::aws {

/// Null if there is none with more than five minutes left.
std::optional<Credentials> cached_mfa_session(const Role& role);
void save_mfa_session(const Role& role, const Credentials& session);

/// Asks on the controlling terminal, so that stdin and stdout stay free for records. Throws `Errc::no_credentials` if
/// there is no terminal, or no answer within two minutes.
std::string ask_for_mfa_code(const Role& role);

}  // namespace tailrace::aws

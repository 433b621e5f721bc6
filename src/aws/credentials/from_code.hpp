// The credentials that a program gives in AwsOptions: fixed keys, or a callback.
#pragma once

#include "aws/access.hpp"

namespace tailrace::aws {

/// Throws `Errc::invalid_argument` if the options' keys or role are malformed, or if they have both keys and a
/// callback.
void check_credential_options(const AwsOptions& options);

/// Null if the options have neither keys nor a callback.
CredentialSource credentials_from_code(const AwsOptions& options);

}  // namespace tailrace::aws

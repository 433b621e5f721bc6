// Keys that are written down. aws-c-auth's provider for the environment would miss AWS_SECURITY_TOKEN and
// AWS_CREDENTIAL_EXPIRATION, and its provider for profiles has the parser that aws/config_file.hpp describes.
#pragma once

#include "aws/access.hpp"
#include "aws/profile.hpp"

namespace tailrace::aws {

Credentials keys_in_environment();
Credentials keys_in_credentials_file(const Profile& profile);
Credentials keys_in_config_file(const Profile& profile);

/// AWS_CREDENTIAL_FILE, and then boto's own files, which the AWS CLI still reads. Null if none of them has keys.
CredentialSource keys_in_older_files();

}  // namespace tailrace::aws

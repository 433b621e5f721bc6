// The sources of credentials that chain.cpp chooses among. Each can block, and reads any files again at every call.
// Where aws-c-auth has a provider for a source, the comment above its group says why that is not used.
#pragma once

#include <string>
#include <string_view>

#include "aws/access.hpp"
#include "aws/profile.hpp"

namespace tailrace::aws {

/// Throws `Errc::no_credentials`. `fault` continues a sentence, as in "the profile 'a' has no credentials".
[[noreturn]] void refuse_profile(const Profile& profile, std::string_view fault, std::string remedy);

// from_code.cpp: what a program gives in AwsOptions.
/// Throws `Errc::invalid_argument` if the options' keys or role are malformed, or if they have both keys and a
/// callback.
void check_credential_options(const AwsOptions& options);
/// Null if the options have neither keys nor a callback.
CredentialSource credentials_from_code(const AwsOptions& options);

// keys.cpp: keys that are written down. aws-c-auth would miss AWS_SECURITY_TOKEN and AWS_CREDENTIAL_EXPIRATION, and
// would read profiles with the parser that aws/config_file.hpp describes.
Credentials keys_in_environment();
Credentials keys_in_credentials_file(const Profile& profile);
Credentials keys_in_config_file(const Profile& profile);
/// AWS_CREDENTIAL_FILE, and then boto's own files, which the AWS CLI still reads. Null if none of them has keys.
CredentialSource older_files_source();

// role.cpp: roles, from STS. aws-c-auth cannot send an MFA code, always connects to port 443 whatever endpoint is
// configured, and has a host table of its own, without FIPS or dual-stack hosts.
/// Signs with the credentials of `access`. `whose` follows the role's ARN in the origin, as in " of the profile 'a'".
Credentials assume_role(const Access& access, const Role& role, std::string_view whose);
Credentials assume_role_with_web_identity(const Access& access, const Role& role, const std::string& token_file);

// sso.cpp and login.cpp: sessions from `aws sso login` and `aws login`. aws-c-auth always connects to port 443 here
// too. It does not refresh the SSO token, which lasts an hour, and knows only the sign-in host of the `aws` partition.
Credentials sso_credentials(Access access, const Profile& profile);
Credentials login_credentials(const Access& access, const Profile& profile);

// process.cpp: the profile's `credential_process`. aws-c-auth runs it in a shell, sends its stderr to /dev/null, and
// waits for it without a limit.
Credentials process_credentials(const Profile& profile);

// metadata.cpp: a container's agent, and an EC2 instance. aws-c-auth waits without a limit on an agent that is silent,
// and opens only IPv4 sockets, where EKS also uses IPv6. It gives up on an instance's reply after a second whatever
// AWS_METADATA_SERVICE_TIMEOUT says, and that setting is how people get by with a slow metadata proxy.
bool has_container_endpoint();
/// Whether the container's token and credentials may travel to and from this URL: by TLS, or within the machine.
bool is_safe_container_url(const std::string& url);
Credentials keys_of_container(const std::string& ca_bundle);
/// This and the next throw `Errc::invalid_argument` at once for a setting that is wrong.
CredentialSource instance_source(const Profile& profile);
/// Empty if there is no instance to ask.
std::string region_of_instance(const Profile& profile);

}  // namespace tailrace::aws

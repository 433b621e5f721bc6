// What a container's agent or an EC2 instance says about itself.
//
// aws-c-auth's provider for containers waits without a limit on an agent that is silent, and opens only IPv4 sockets,
// where EKS also uses IPv6. Its provider for instances gives up on a reply after a second whatever
// AWS_METADATA_SERVICE_TIMEOUT says, and that setting is how people get by with a slow metadata proxy.
#pragma once

#include "aws/access.hpp"
#include "aws/profile.hpp"

namespace tailrace::aws {

bool has_container_endpoint();
Credentials keys_of_container(const std::string& ca_bundle);
/// Whether the container's token and credentials may travel to and from this URL: by TLS, or within the machine.
bool is_safe_container_url(const std::string& url);

struct InstanceMetadataOptions {
  bool disabled = false;
  std::string endpoint;
  Duration timeout{};
  int attempts = 0;
  /// Whether to go on without a session token, as in version 1 of the protocol, if none can be had.
  bool token_optional = true;
};

/// Throws `Errc::invalid_argument` for a setting that is wrong.
InstanceMetadataOptions instance_metadata_options(const Profile& profile);
Credentials keys_of_instance(const InstanceMetadataOptions& options);
/// Empty if there is no instance to ask.
std::string region_of_instance(const InstanceMetadataOptions& options);

}  // namespace tailrace::aws

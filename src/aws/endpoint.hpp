// Where a call goes, by the rules that AWS publishes for its SDKs.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "aws/access.hpp"
#include "aws/service.hpp"

namespace tailrace::aws {

/// A group of regions with accounts and domains of its own, such as China's.
struct Partition {
  /// As in ARNs: `aws-cn`.
  std::string name;
  /// `amazonaws.com.cn`.
  std::string dns_suffix;
  std::string dual_stack_dns_suffix;
};

/// As in AWS's SDKs, a name that fits no partition is taken for a new region of `aws`.
const Partition& partition_of(std::string_view region);
/// Whether a host or a URL has the domain of some partition in it.
bool has_aws_domain(std::string_view host_or_url);
/// False for an emulator or a proxy of the user's own.
bool is_at_aws(const Access& access, const Service& service);
/// False for a local server, whose tables AWS Backup cannot know. AWS Backup is then asked only if it has an endpoint.
inline bool dynamodb_is_at_aws(const Access& access) { return is_at_aws(access, dynamodb); }

/// What a call is about, as far as that decides its endpoint.
struct Subject {
  /// The rules' name for the resource: `StreamARN`, `ConsumerARN`, DynamoDB's `ResourceArn` or `Bucket`. A literal.
  std::string_view parameter{};
  /// Empty if the call is about none.
  std::string resource{};
  /// Kinesis has other hosts for the calls that carry records.
  bool data_plane = false;

  bool is_bucket() const { return parameter == "Bucket"; }
  auto operator<=>(const Subject&) const = default;
};

/// For a call about a DynamoDB table. Only an ARN bears on the endpoint: it names the table's account.
inline Subject table_subject(const std::string& name_or_arn) {
  return name_or_arn.starts_with("arn:") ? Subject{"ResourceArn", name_or_arn} : Subject{};
}

struct Endpoint {
  /// Without a final slash. It has the bucket in it, as part of the host or of the path.
  std::string url;
  std::string signing_region;
  std::string signing_name;
};

enum class Relocation { none, moved };

/// The endpoints of one service. The rules are run once for each subject.
class Endpoints {
 public:
  Endpoints(const Access& access, const Service& service)
      : access_(access), service_(service), custom_url_(access.custom_endpoint(service)) {}

  /// `account_id` is that of the credentials, and may be empty. Throws `Errc::invalid_argument` if the rules give no
  /// endpoint. The result lasts until the next call.
  const Endpoint& resolve(const Subject& subject, std::string_view account_id);
  bool depend_on_account() const;

  /// Has the calls about a bucket go to another region from now on, or be signed for it at a custom endpoint. The name
  /// comes from a reply, so this does nothing unless it is like that of a region in our partition.
  Relocation relocate(const Subject& bucket, std::string_view region);

 private:
  Endpoint resolve_anew(const Subject& subject, const std::string& region) const;
  std::string remedy_for(std::string_view refusal) const;

  Access access_;
  Service service_;
  /// Empty if there is none.
  std::string custom_url_;

  std::string account_id_;
  std::map<Subject, Endpoint> resolved_;
  std::map<Subject, std::string> relocated_;
};

}  // namespace tailrace::aws

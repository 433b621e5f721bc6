#include "aws/endpoint.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "aws/endpoint_rules.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

/// The engine has no call to find a region's partition, though a rule can. This rule gives the partition as its URL.
constexpr std::string_view partition_rules = R"json({
  "version": "1.0",
  "parameters": {"Region": {"type": "string", "required": true, "default": "", "documentation": "A region"}},
  "rules": [{"type": "endpoint",
             "conditions": [{"fn": "aws.partition", "argv": [{"ref": "Region"}], "assign": "Partition"}],
             "endpoint": {"url": "{Partition#name}"}}]})json";

// In the order of the enum.
constexpr std::array<std::string_view, 3> account_mode_names{"preferred", "disabled", "required"};

const std::vector<Partition>& all_partitions() {
  // Never destroyed, because another thread may still be at work while the process exits.
  static const std::vector<Partition>& partitions = *[] {
    const JsonDocument data(endpoint_data("partitions"));
    auto* list = new std::vector<Partition>();
    for (const Json& each : data["partitions"].elements()) {
      const auto output = [&each](std::string_view name) { return std::string(each["outputs"][name].text()); };
      list->push_back({output("name"), output("dnsSuffix"), output("dualStackDnsSuffix")});
    }
    return list;
  }();
  return partitions;
}

/// The rules' entry for SigV4, which can change the region and the name to sign for. Null if they have none.
Json sigv4_scheme(Json schemes) {
  for (const Json& scheme : schemes.elements()) {
    if (scheme["name"].text() == "sigv4") return scheme;
  }
  return {};
}

bool is_host_label(std::string_view text) {
  return !text.empty() && text.size() < 64 &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

/// As `eu-west-1` is. Other labels under AWS's domains, such as `compute-1`, lead to hosts that its customers run.
bool is_shaped_like_aws_region(std::string_view label) {
  const std::vector<std::string_view> words = split(label, '-');
  return words.size() >= 3 && words.front() != "s3" && all_digits(words.back());
}

}  // namespace

const Partition& partition_of(std::string_view region) {
  const std::string name = run_endpoint_rules(partition_rules, {{{"Region", region}}}).url;
  return *std::ranges::find(all_partitions(), name, &Partition::name);
}

bool has_aws_domain(std::string_view host_or_url) {
  const std::string text = to_lower(host_or_url);
  return std::ranges::any_of(all_partitions(), [&text](const Partition& partition) {
    return text.contains("." + partition.dns_suffix) || text.contains("." + partition.dual_stack_dns_suffix);
  });
}

bool is_at_aws(const Access& access, const Service& service) {
  const std::string custom = access.custom_endpoint(service);
  return custom.empty() || has_aws_domain(custom);
}

const Endpoint& Endpoints::resolve(const Subject& subject, std::string_view account_id) {
  if (account_id != account_id_) {
    account_id_ = account_id;
    resolved_.clear();
  }
  if (const auto known = resolved_.find(subject); known != resolved_.end()) return known->second;
  const auto moved = relocated_.find(subject);
  Endpoint endpoint = resolve_anew(subject, moved == relocated_.end() ? access_.region : moved->second);
  return resolved_.emplace(subject, std::move(endpoint)).first->second;
}

bool Endpoints::depend_on_account() const {
  return custom_url_.empty() && access_.account_endpoints != AccountEndpoints::disabled &&
         endpoint_data(service_.id).contains("AWS::Auth::AccountId");
}

Relocation Endpoints::relocate(const Subject& bucket, std::string_view region) {
  if (!is_host_label(region)) return Relocation::none;
  if (custom_url_.empty() &&
      (!is_shaped_like_aws_region(region) || partition_of(region).name != partition_of(access_.region).name)) {
    return Relocation::none;
  }
  relocated_[bucket] = region;
  resolved_.erase(bucket);
  return Relocation::moved;
}

Endpoint Endpoints::resolve_anew(const Subject& subject, const std::string& region) const {
  const bool custom = !custom_url_.empty();
  // A custom endpoint is used as it is given. The rules would refuse some that work, such as DynamoDB's dual-stack
  // host.
  if (custom && (!subject.is_bucket() || access_.s3_addressing != S3Addressing::virtual_host)) {
    return {subject.is_bucket() ? custom_url_ + "/" + subject.resource : custom_url_, region,
            std::string(service_.signing_name)};
  }

  const RuleInput input{
      .texts = {{"Region", region},
                {"Endpoint", custom_url_},
                {"AccountId", account_id_},
                {"AccountIdEndpointMode", account_mode_names.at(static_cast<size_t>(access_.account_endpoints))},
                {"OperationType", subject.data_plane ? "data" : "control"},
                {subject.parameter, subject.resource}},
      .flags = {{"UseFIPS", access_.fips && !custom},
                {"UseDualStack", access_.dual_stack && !custom},
                // The one call that a client makes to AWS Sign-In, for its tokens, is not a control call.
                {"IsControlPlane", false},
                {"ForcePathStyle", access_.s3_addressing == S3Addressing::path}}};
  RuleOutcome outcome = run_endpoint_rules(endpoint_data(service_.id), input);
  if (!outcome.error.empty()) {
    if (outcome.error.ends_with('.')) outcome.error.pop_back();
    const std::string about = subject.resource.empty() ? "" : fmt::format(" for '{}'", subject.resource);
    throw Error(Errc::invalid_argument,
                fmt::format("{} has no endpoint{} in {}: {}", service_.name, about, region, outcome.error),
                remedy_for(outcome.error));
  }
  const JsonDocument properties(outcome.properties.empty() ? "{}" : outcome.properties);
  const Json sigv4 = sigv4_scheme(properties["authSchemes"]);
  if (!sigv4 && !properties["authSchemes"].elements().empty()) {
    throw Error(Errc::invalid_argument,
                fmt::format("{} takes a kind of signature for '{}' that Tailrace does not make", service_.name,
                            subject.resource),
                "use a general purpose bucket, and not a directory bucket");
  }
  if (outcome.url.ends_with('/')) outcome.url.pop_back();
  return {std::move(outcome.url), std::string(sigv4["signingRegion"].text_or(region)),
          std::string(sigv4["signingName"].text_or(service_.signing_name))};
}

/// The rules refuse with a sentence and no code, so the remedy is chosen by the setting that the sentence names.
std::string Endpoints::remedy_for(std::string_view refusal) const {
  const std::string text = to_lower(refusal);
  const std::string own_url = fmt::format(", or name the endpoint in AWS_ENDPOINT_URL_{}", service_.id);
  if (text.contains("accountidendpointmode")) {
    return "set AWS_ACCOUNT_ID_ENDPOINT_MODE, or the profile's account_id_endpoint_mode, to preferred";
  }
  if (text.contains("arn")) return "check the ARN, and that the region is the one in it";
  if (text.contains("account id")) return "correct AWS_ACCOUNT_ID, or the profile's aws_account_id";
  if (access_.fips && text.contains("fips")) {
    return "turn off AWS_USE_FIPS_ENDPOINT and the profile's use_fips_endpoint" + own_url;
  }
  if (access_.dual_stack && text.contains("dual")) {
    return "turn off AWS_USE_DUALSTACK_ENDPOINT and the profile's use_dualstack_endpoint" + own_url;
  }
  return "check the region" + own_url;
}

}  // namespace tailrace::aws

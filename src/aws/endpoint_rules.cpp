#include "aws/endpoint_rules.hpp"

#include <map>
#include <memory>
#include <mutex>

#include <aws/common/common.h>
#include <aws/sdkutils/endpoints_rule_engine.h>
#include <aws/sdkutils/partitions.h>
#include <fmt/format.h>

#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

aws_byte_cursor rule_cursor(std::string_view text) { return aws_byte_cursor_from_array(text.data(), text.size()); }

void require_of_engine(bool succeeded) {
  if (succeeded) return;
  throw Error(Errc::invalid_argument,
              fmt::format("AWS's endpoint rules could not be run: {}", aws_error_str(aws_last_error())),
              "name the service's endpoint in AWS_ENDPOINT_URL, or build with a newer aws-c-sdkutils");
}

/// Owns a new object of the library's.
template <class T>
auto own_rule_object(T* object, T* (*release)(T*)) {
  require_of_engine(object != nullptr);
  return std::unique_ptr<T, T* (*)(T*)>(object, release);
}

class RuleEngines {
 public:
  RuleEngines() { aws_sdkutils_library_init(allocator_); }

  RuleOutcome run(std::string_view rules, const RuleInput& input) {
    const std::scoped_lock lock(mutex_);
    // The program that we are part of may have shut its own AWS SDK down, and with it the JSON parser that we share.
    aws_common_library_init(allocator_);
    const auto context =
        own_rule_object(aws_endpoints_request_context_new(allocator_), aws_endpoints_request_context_release);
    for (const auto& [name, text] : input.texts) {
      if (text.empty()) continue;
      require_of_engine(aws_endpoints_request_context_add_string(allocator_, context.get(), rule_cursor(name),
                                                                 rule_cursor(text)) == AWS_OP_SUCCESS);
    }
    for (const auto& [name, flag] : input.flags) {
      require_of_engine(aws_endpoints_request_context_add_boolean(allocator_, context.get(), rule_cursor(name), flag) ==
                        AWS_OP_SUCCESS);
    }
    aws_endpoints_resolved_endpoint* result = nullptr;
    require_of_engine(aws_endpoints_rule_engine_resolve(engine_for(rules), context.get(), &result) == AWS_OP_SUCCESS);
    const auto resolved = own_rule_object(result, aws_endpoints_resolved_endpoint_release);

    const auto read = [&resolved](auto getter) {
      aws_byte_cursor text{};
      require_of_engine(getter(resolved.get(), &text) == AWS_OP_SUCCESS);
      return std::string(text.ptr, text.ptr + text.len);
    };
    if (aws_endpoints_resolved_endpoint_get_type(resolved.get()) == AWS_ENDPOINTS_RESOLVED_ERROR) {
      return {.error = read(aws_endpoints_resolved_endpoint_get_error)};
    }
    return {.url = read(aws_endpoints_resolved_endpoint_get_url),
            .properties = read(aws_endpoints_resolved_endpoint_get_properties)};
  }

 private:
  aws_endpoints_rule_engine* engine_for(std::string_view rules) {
    aws_endpoints_rule_engine*& engine = engines_[std::to_address(rules.begin())];
    if (engine != nullptr) return engine;
    if (partitions_ == nullptr) {
      partitions_ = aws_partitions_config_new_from_string(allocator_, rule_cursor(endpoint_data("partitions")));
      require_of_engine(partitions_ != nullptr);
    }
    const auto parsed = own_rule_object(aws_endpoints_ruleset_new_from_string(allocator_, rule_cursor(rules)),
                                        aws_endpoints_ruleset_release);
    engine = aws_endpoints_rule_engine_new(allocator_, parsed.get(), partitions_);
    require_of_engine(engine != nullptr);
    return engine;
  }

  std::mutex mutex_;
  aws_allocator* allocator_ = aws_default_allocator();
  aws_partitions_config* partitions_ = nullptr;
  std::map<const void*, aws_endpoints_rule_engine*> engines_;
};

}  // namespace

RuleOutcome run_endpoint_rules(std::string_view rules, const RuleInput& input) {
  // Never destroyed, because another thread may still be at work while the process exits.
  static RuleEngines& engines = *new RuleEngines();
  return engines.run(rules, input);
}

}  // namespace tailrace::aws

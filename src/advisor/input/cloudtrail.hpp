#pragma once

#include <functional>
#include <string_view>

#include "advisor/input/members.hpp"
#include "advisor/operation.hpp"

namespace tailrace::keys {

/// Of any service. It may be a row of CSV, as Athena gives them.
bool is_cloudtrail_event(Members event);

/// Reads the requests in DynamoDB's data events. CloudTrail shows their keys, and no other values.
class CloudTrailReader {
 public:
  /// The row of an operation that shows no key, such as a Scan, has no fields.
  using Take = std::function<void(std::string_view table, const Operation&)>;

  enum class Outcome {
    read,
    refused,        ///< The request was denied or invalid, and so used no capacity.
    for_keyspaces,  ///< Those hide the values of keys.
    other,
  };

  /// Calls `take` for each item that the event reads or writes.
  Outcome read(Members event, const Take& take);

 private:
  Members parameters_of(Members event);
  void read_batch(const Field& requests, Operation operation);
  void read_action(Members action, std::string_view table, Operation operation);
  void read_statement(std::string_view statement, Operation operation);
  void read_key_condition(Members query, std::string_view table, Operation operation);
  void take_key(Members key, std::string_view table, Operation operation);

  // Of the event that is being read.
  const Take* take_ = nullptr;
  std::string_view logged_table_;
  bool has_failed_ = false;

  JsonRowParser parser_;
  Row parameters_;
  Row key_;
};

}  // namespace tailrace::keys

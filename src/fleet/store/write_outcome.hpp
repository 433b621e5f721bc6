#pragma once

namespace tailrace::fleet {

/// What became of a conditional write. `condition_failed` does not prove that someone else changed the item: a write
/// can land, lose its reply, and then fail its own condition when it is sent again.
enum class WriteOutcome { applied, condition_failed };

/// For the result of a write or of a transaction.
WriteOutcome outcome_of(const auto& result) {
  return result.applied ? WriteOutcome::applied : WriteOutcome::condition_failed;
}

}  // namespace tailrace::fleet

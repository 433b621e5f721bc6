#include "advisor/input/input_counts.hpp"

#include <fmt/format.h>

#include "advisor/report/wording.hpp"

namespace tailrace::keys {

void describe_counts(const InputCounts& counts, Report& report) {
  std::vector<std::string>& notes = report.notes;
  if (counts.changes > 0) {
    notes.push_back(fmt::format(
        "DynamoDB's change records: {}. They show no reads, no write that failed or changed nothing, and not which "
        "writes were in transactions, which cost double.",
        whole_figure(counts.changes)));
  }
  if (counts.expiries > 0)
    notes.push_back(fmt::format("Deletions by the TTL, which cost nothing: {}.", whole_figure(counts.expiries)));
  if (counts.exported_changes > 0)
    report.blind_spots.emplace_back(
        "An incremental export has only the last write to each item, so rates may be higher.");
  if (counts.logged_requests > 0) {
    notes.push_back(fmt::format(
        "Requests for an item in CloudTrail's events: {}. Their times are whole seconds, and they show only keys. A "
        "Query counts as a read of one item.",
        whole_figure(counts.logged_requests)));
  }
  if (counts.other_events > 0) {
    notes.push_back(
        fmt::format("CloudTrail's events that used no table's capacity: {}.", whole_figure(counts.other_events)));
  }
  if (counts.logged_without_key > 0) {
    const bool are_many = counts.logged_without_key * 20 > counts.logged_without_key + counts.logged_requests;
    (are_many ? report.blind_spots : notes)
        .push_back(fmt::format("Requests that were left out, since CloudTrail shows no key of the schema for them, as "
                               "for a Scan: {}.",
                               whole_figure(counts.logged_without_key)));
  }
  if (counts.logged_writes > 0 && counts.changes > 0)
    report.blind_spots.emplace_back("Both CloudTrail and the change records have writes. Any in both count twice.");
  if (counts.skipped > 0)
    notes.push_back(fmt::format("Rows skipped: {}. The first was {}.", counts.skipped, counts.first_skipped));
}

}  // namespace tailrace::keys

#include "advisor/input/input_counts.hpp"

#include <fmt/ranges.h>

#include "advisor/report/figures.hpp"
#include "advisor/request_fields.hpp"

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
  if (const uint64_t unused = counts.other_events + counts.refused_events + counts.keyspaces_events; unused > 0)
    notes.push_back(
        fmt::format("CloudTrail's events that used no DynamoDB table's capacity: {}.", whole_figure(unused)));
  for (const auto* places : {&counts.regions, &counts.accounts}) {
    if (places->size() < 2) continue;
    report.blind_spots.push_back(
        fmt::format("The tables of one name in {} were counted as one. Give the events of each alone.",
                    fmt::join(*places, " and ")));
  }
  if (counts.scan_pages > 0 && counts.last_scan_pages == 0)
    report.blind_spots.emplace_back("The scan's last page says that more items follow.");
  if (counts.logged_writes > 0 && counts.changes > 0)
    report.blind_spots.emplace_back("Both CloudTrail and the change records have writes. Any in both count twice.");
  if (counts.skipped > 0)
    notes.push_back(fmt::format("Rows skipped: {}. The first was {}.", counts.skipped, counts.first_skipped));
}

void refuse_as_empty(const InputCounts& counts) {
  if (counts.skipped > 0) refuse("no row could be read; " + counts.first_skipped);
  if (counts.keyless_writes.total() + counts.keyless_reads.total() > 0)
    refuse("none of CloudTrail's events shows a key of the table or its indexes");
  if (counts.refused_events > 0) refuse("DynamoDB denied or refused every request in CloudTrail's events");
  if (counts.keyspaces_events > 0)
    refuse("CloudTrail's events for Keyspaces do not show the values of keys", "give the table's rows, or --scan");
  if (counts.other_events > 0) {
    refuse("CloudTrail's events include no data event of DynamoDB",
           "have the trail log those, or give --format requests if each event is a row for the table");
  }
  refuse(counts.expiries > 0 ? "the traffic has only deletions by the TTL" : "the traffic has no rows");
}

}  // namespace tailrace::keys

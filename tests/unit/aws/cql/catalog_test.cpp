#include "aws/cql/catalog.hpp"

#include <gmock/gmock.h>

#include "simulation/cloud.hpp"

namespace tailrace::cql {
namespace {

using testing::ElementsAre;

std::string big_endian(size_t number, int bytes) {
  std::string out;
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
  return out;
}

std::string sized(const std::string& text, int bytes) { return big_endian(text.size(), bytes) + text; }
std::string int_cell(size_t number) { return big_endian(number, 4); }
std::string map_cell(const std::string& key, const std::string& value) {
  return int_cell(1) + sized(key, 4) + sized(value, 4);
}

using Texts = std::vector<std::string>;

std::string metadata_of(const Texts& names) {
  const std::string text = big_endian(0x0d, 2);
  const std::string map = big_endian(0x21, 2);
  std::string out = int_cell(1) + int_cell(names.size()) + sized("k", 2) + sized("t", 2);
  for (const std::string& name : names) {
    out += sized(name, 2);
    if (name == "custom_properties") out.append(map).append(text).append(map).append(text);
    out += name == "position" || name == "default_time_to_live" ? big_endian(0x09, 2) : text;
  }
  return out;
}

std::string rows_of(const Texts& names, const std::vector<Texts>& rows) {
  std::string out = int_cell(2) + metadata_of(names) + int_cell(rows.size());
  for (const Texts& row : rows) {
    for (const std::string& cell : row) out += sized(cell, 4);
  }
  return out;
}

/// More columns than were asked for, in an order of their own.
std::string result_for(std::string_view request) {
  if (request.contains("system_schema_mcs.tables")) {
    return rows_of({"keyspace_name", "custom_properties", "status"},
                   {{"shop", map_cell("client_side_timestamps", map_cell("status", "enabled")), "ACTIVE"}});
  }
  if (request.contains("system_schema.columns")) {
    return rows_of({"keyspace_name", "type", "position", "kind", "column_name", "clustering_order"},
                   {{"shop", "text", int_cell(0), "clustering", "at", "desc"},
                    {"shop", "text", int_cell(1), "partition_key", "day", "none"},
                    {"shop", "text", int_cell(0), "partition_key", "id", "none"}});
  }
  if (request.contains("system_schema.tables"))
    return rows_of({"keyspace_name", "comment", "default_time_to_live"}, {{"shop", "[shards 4]", int_cell(0)}});
  const std::string no_variables = int_cell(0) + int_cell(0) + int_cell(0);
  return int_cell(4) + sized("id", 2) + no_variables + metadata_of({"id", "day", "at"});
}

class CatalogueSocket final : public Socket {
 public:
  explicit CatalogueSocket(Runtime& runtime) : filled_(runtime) {}

  Task<std::string_view> read() override {
    co_await filled_.until([this] { return !replies_.empty(); });
    given_ = std::exchange(replies_, {});
    co_return given_;
  }

  Task<> write(std::string bytes) override {
    for (WireReader in(bytes); in.left() > 0;) {
      const std::string stream(in.take(5).substr(2, 2));
      const std::string_view body = in.cell().value_or("");
      const std::string reply = body.contains("SELECT") ? "\x08" + sized(result_for(body), 4) : "\x02" + int_cell(0);
      replies_.append("\x84\0", 2).append(stream).append(reply);
    }
    filled_.notify();
    co_return;
  }

 private:
  std::string replies_;
  std::string given_;
  Signal filled_;
};

Task<std::unique_ptr<Socket>> connect_to_catalogue(Runtime& runtime) {
  co_return std::make_unique<CatalogueSocket>(runtime);
}

TEST(Catalogue, IsReadByTheNamesOfItsColumns) {
  simulation::Cloud cloud;
  simulation::Process process = cloud.process("client");
  Session session{process, {.server = "db:9042", .connect = [&] { return connect_to_catalogue(process); }}};
  LiveTable live = process.run(describe_table(session, "shop", "orders"));
  EXPECT_TRUE(live.is_keyspaces);
  EXPECT_TRUE(live.table.has_client_timestamps);
  EXPECT_FALSE(live.table.has_ttl);
  EXPECT_THAT(live.table.partition_key, ElementsAre(2, 1));
  EXPECT_THAT(live.table.clustering, ElementsAre(0));
  EXPECT_TRUE(live.table.columns.at(0).descending);

  live.is_keyspaces = false;
  EXPECT_EQ(process.run(TableLabel::read(session, live, "shards")).value, "4");
}

TEST(Catalogue, AMissingColumnIsNamed) {
  EXPECT_THAT([] { column_named({.columns = {{"kind", {}}}}, "status"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("without the column 'status'")));
}

}  // namespace
}  // namespace tailrace::cql

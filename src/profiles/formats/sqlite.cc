#include "profiles/formats/sqlite.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/error.h"

namespace kw::profiles {

void SqliteRows::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
void SqliteFile::Close::operator()(sqlite3* database) const { sqlite3_close_v2(database); }

bool SqliteRows::next() {
  if (!statement_) return false;
  const int status = sqlite3_step(statement_.get());
  if (status == SQLITE_ROW) return true;
  if (status != SQLITE_DONE) damaged_tables_->insert(table_);
  statement_.reset();
  return false;
}

std::optional<std::int64_t> SqliteRows::integer(int column) const {
  if (sqlite3_column_type(statement_.get(), column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_int64(statement_.get(), column);
}

std::optional<std::pair<std::int64_t, std::int64_t>> SqliteRows::interval() const {
  constexpr std::int64_t kFarthest = INT64_MAX / 4;
  const auto start = integer(0);
  const auto end = integer(1);
  if (!start || !end || *start <= -kFarthest || *start > *end || *end >= kFarthest) return std::nullopt;
  return std::pair(*start, *end - *start);
}

std::optional<std::uint32_t> SqliteRows::count(int column) const {
  const auto value = integer(column);
  if (!value || *value < 0 || *value > UINT32_MAX) return std::nullopt;
  return static_cast<std::uint32_t>(*value);
}

std::optional<double> SqliteRows::number(int column) const {
  if (sqlite3_column_type(statement_.get(), column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_double(statement_.get(), column);
}

std::string_view SqliteRows::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

SqliteFile::SqliteFile(const std::string& name, int flags) {
  sqlite3* database = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &database, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(database);
  if (status != SQLITE_OK) throw Error(fmt::format("SQLite cannot open it: {}", sqlite3_errstr(status)));
}

SqliteFile SqliteFile::open(const std::filesystem::path& path) {
  // "immutable" keeps SQLite from taking locks or making journal files beside the user's file.
  std::string uri = "file:";
  for (const unsigned char c : path.string()) uri += fmt::format("%{:02X}", c);
  SqliteFile file(uri + "?immutable=1", SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
  file.check_schema();
  return file;
}

SqliteFile SqliteFile::from_bytes(std::string_view bytes) {
  SqliteFile file(":memory:", SQLITE_OPEN_READWRITE);
  const auto size = static_cast<sqlite3_int64>(bytes.size());
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the flag promises that it is only read
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  sqlite3_deserialize(file.database_.get(), "main", data, size, size, SQLITE_DESERIALIZE_READONLY);
  file.check_schema();
  return file;
}

void SqliteFile::check_schema() {
  // With this pragma SQLite opens a file that is shorter than its header says, so that a cut
  // export still yields its whole pages. The connection stays read-only.
  sqlite3_exec(database_.get(), "PRAGMA writable_schema=ON", nullptr, nullptr, nullptr);
  if (!query("sqlite_master", "SELECT name FROM sqlite_master").next()) {
    throw Error("this SQLite file is empty, truncated or damaged: its list of tables cannot be read",
                "export it again");
  }
}

SqliteRows SqliteFile::query(std::string_view table, const std::string& sql) {
  SqliteRows rows;
  rows.table_ = table;
  rows.damaged_tables_ = &damaged_tables_;
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
    damaged_tables_.emplace(table);
  }
  rows.statement_.reset(statement);
  return rows;
}

// Views do not count: one could run any query, for any length of time.
bool SqliteFile::has_table(std::string_view table) {
  return query("sqlite_master",
               fmt::format("SELECT 1 FROM sqlite_master WHERE type='table' AND name='{}'", table))
      .next();
}

std::size_t SqliteFile::count_rows(std::string_view table) {
  if (!has_table(table)) return 0;
  auto row = query(table, fmt::format("SELECT count(*) FROM {}", table));
  return row.next() ? row.count(0).value_or(0) : 0;
}

std::vector<std::string> SqliteFile::suffixes_of(std::string_view prefix) {
  std::vector<std::string> suffixes;
  // Only plain names, since they go into queries.
  auto row = query("sqlite_master",
                   "SELECT name FROM sqlite_master WHERE type='table' AND name NOT GLOB '*[^0-9A-Za-z_]*'");
  while (row.next()) {
    if (row.text(0).starts_with(prefix)) suffixes.emplace_back(row.text(0).substr(prefix.size()));
  }
  return suffixes;
}

void SqliteFile::add_notices(std::size_t untimed_rows, Run& run) const {
  for (const std::string& table : damaged_tables_)
    run.notices.push_back(
        {RunNotice::Kind::truncated, "part of table " + table, "the file is cut short or damaged"});
  if (untimed_rows > 0) {
    run.notices.push_back({RunNotice::Kind::skipped, fmt::format("{} row(s)", untimed_rows),
                           "they have no usable start and end"});
  }
}

SqliteRows SqliteFile::select(std::string_view table, std::initializer_list<std::string_view> columns) {
  if (!has_table(table)) return {};
  std::set<std::string, std::less<>> present;
  for (auto info = query(table, fmt::format("PRAGMA table_info({})", table)); info.next();) {
    present.emplace(info.text(1));
  }
  std::string list;
  for (const std::string_view column : columns) {
    list += list.empty() ? "" : ",";
    list += present.contains(column) ? fmt::format("\"{}\"", column) : "NULL";
  }
  return query(table, fmt::format("SELECT {} FROM {}", list, table));
}

}  // namespace kw::profiles

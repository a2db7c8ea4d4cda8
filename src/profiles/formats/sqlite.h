// Read-only access to an SQLite file whose tables and columns vary from version to version.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/run.h"

struct sqlite3;
struct sqlite3_stmt;

namespace kw::profiles {

class SqliteRows {
 public:
  // False after the last row, or at a page that is missing or damaged.
  bool next();
  [[nodiscard]] std::optional<std::int64_t> integer(int column) const;
  // Start and duration, from a start and an end in the first two columns.
  [[nodiscard]] std::optional<std::pair<std::int64_t, std::int64_t>> interval() const;
  [[nodiscard]] std::optional<std::uint32_t> count(int column) const;
  [[nodiscard]] std::optional<double> number(int column) const;
  [[nodiscard]] std::string_view text(int column) const;

 private:
  friend class SqliteFile;
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };
  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
  std::string table_;
  std::set<std::string>* damaged_tables_ = nullptr;
};

class SqliteFile {
 public:
  static SqliteFile open(const std::filesystem::path& path);
  // The bytes must outlive the object.
  static SqliteFile from_bytes(std::string_view bytes);

  [[nodiscard]] bool has_table(std::string_view table);
  std::size_t count_rows(std::string_view table);
  // What follows `prefix` in the name of each table that starts with it.
  std::vector<std::string> suffixes_of(std::string_view prefix);
  // A missing table has no rows, and a missing column is NULL in every row.
  SqliteRows select(std::string_view table, std::initializer_list<std::string_view> columns);
  [[nodiscard]] const std::set<std::string>& damaged_tables() const { return damaged_tables_; }
  // Tells the run about damaged tables, and about rows that had no usable times.
  void add_notices(std::size_t untimed_rows, Run& run) const;

 private:
  struct Close {
    void operator()(sqlite3* database) const;
  };
  SqliteFile(const std::string& name, int flags);
  SqliteRows query(std::string_view table, const std::string& sql);
  void check_schema();

  std::unique_ptr<sqlite3, Close> database_;
  std::set<std::string> damaged_tables_;
};

}  // namespace kw::profiles

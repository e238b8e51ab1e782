// Finds the columns that a replay needs in the output of `sacct -P`, by the names on its first line.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tutti::replay {

// Ends an error message.
inline constexpr std::string_view sacct_remedy =
    "make the log with `sacct -a -X -P --format=JobID,Submit,Start,End,Elapsed,Timelimit,NNodes`";

struct SacctColumn {
  std::size_t index = 0;
  std::string_view name;  // as sacct spells it
};

class SacctColumns {
 public:
  explicit SacctColumns(std::string_view header);

  // Whether these are the names of sacct's columns, rather than a title or the names of SWF's.
  [[nodiscard]] bool are_known() const;

  // Returns the first of these that the log has. `require` throws InputError if it has none.
  [[nodiscard]] std::optional<SacctColumn> find(std::initializer_list<std::string_view> names) const;
  [[nodiscard]] SacctColumn require(std::initializer_list<std::string_view> names) const;

  [[nodiscard]] std::vector<std::string_view> fields_of(std::string_view line) const;

  // Returns a column's text from the fields of one line. Throws InputError if they do not fit the header.
  [[nodiscard]] std::string_view cell(std::span<const std::string_view> fields, SacctColumn column) const;

 private:
  char delimiter_;                      // '|', unless --delimiter or a spreadsheet chose another
  std::vector<std::string> names_;      // in lower case, without spaces or '_'
  std::vector<std::size_t> free_text_;  // the columns that can hold a '|', which sacct does not escape
};

}  // namespace tutti::replay

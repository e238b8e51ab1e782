#include "core/formats/gres.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "core/formats/value_readers.hpp"
#include "core/model/error.hpp"
#include "core/model/idset.hpp"
#include "core/model/text.hpp"

namespace tutti {
namespace {

// A count may end in k, m, g, t or p, for a power of 1024.
std::optional<std::int64_t> parse_gres_count(std::string_view text) {
  if (text.size() > 2 && text.ends_with('b')) text.remove_suffix(1);
  const auto power = text.empty() ? std::string_view::npos : std::string_view("kmgtp").find(text.back());
  const auto digits = parse_digits(text.substr(0, text.size() - (power == std::string_view::npos ? 0 : 1)));
  if (!digits) return std::nullopt;
  const std::size_t shift = power == std::string_view::npos ? 0 : 10 * (power + 1);
  return *digits > (largest_amount >> shift) ? largest_amount : *digits << shift;
}

// Parentheses hold the sockets or the indexes of a resource, and may hold commas.
std::string without_parentheses(std::string_view text) {
  std::string plain;
  bool inside = false;
  for (const char letter : text) {
    inside = inside || letter == '(';
    if (!inside) plain += letter;
    inside = inside && letter != ')';
  }
  return plain;
}

// Writes a map of names and amounts, or a list, as the one line that sbatch would take.
Value as_slurm_list(const Value& value) {
  if (value.is_scalar()) return value;
  Value line{.kind = Value::Kind::scalar, .line = value.line, .key = value.key, .origin = value.origin};
  for (const Value& item : value.items) {
    if (value.is_map() &&
        (item.as_text().empty() || std::isdigit(static_cast<unsigned char>(item.text.front())) == 0))
      item.fail(fmt::format("{}: {} needs a whole number, but has {}", value.key, excerpt(item.key),
                            excerpt(item.text)));
    line.text += fmt::format("{}{}{}{}", line.text.empty() ? "" : ",", item.key, value.is_map() ? ":" : "",
                             item.as_text());
  }
  return line;
}

}  // namespace

std::vector<Gres> parse_gres(std::string_view text) {
  std::string plain = lower_case(without_parentheses(text));
  std::ranges::replace(plain, '=', ':');
  std::vector<Gres> all;
  for (std::string_view entry : split(plain, ',')) {
    entry = trimmed(entry);
    if (entry.starts_with("gres/") || entry.starts_with("gres:")) entry.remove_prefix(5);
    std::vector<std::string_view> fields = split(entry, ':');
    std::ranges::transform(fields, fields.begin(), trimmed);
    std::erase(fields, "no_consume");
    if (fields.empty()) continue;
    Gres& gres = all.emplace_back(Gres{std::string(fields.front())});
    if (const auto count = fields.size() > 1 ? parse_gres_count(fields.back()) : std::nullopt) {
      gres.count = *count;
      fields.pop_back();
    }
    for (std::size_t field = 1; field < fields.size(); ++field)
      gres.type.append(field > 1 ? ":" : "").append(fields[field]);
  }
  return all;
}

Amounts parse_licenses(std::string_view text) {
  std::string plain(text);
  std::ranges::replace_if(plain, [](char letter) { return letter == ';' || letter == '|'; }, ',');
  std::ranges::replace(plain, '*', ':');
  Amounts licenses;
  for (const Gres& license : parse_gres(plain)) {
    std::int64_t& count = licenses[license.name_and_type()];
    count = std::min(count + license.count, largest_amount);
  }
  return licenses;
}

void set_gres(NodeSpec& node, std::string_view text) {
  std::int64_t gpus = 0;
  for (const Gres& gres : parse_gres(text)) {
    if (gres.count == 0) continue;
    if (gres.name == "gpu") {
      node.gpu_types.push_back({gres.type, gres.count});
      gpus = std::min(gpus + gres.count, most_units_in_node + 1);
    } else {
      std::int64_t& amount = node.gres[gres.name_and_type()];
      amount = std::min(amount + gres.count, largest_amount);
    }
  }
  node.gpus = first_ids(gpus);
  if (std::ranges::all_of(node.gpu_types, &std::string::empty, &GpuGroup::type)) node.gpu_types.clear();
}

Amounts read_requested_gres(std::string_view text, ResourceRequest& request) {
  Amounts amounts;
  if (lower_case(trimmed(text)) == "none") return amounts;
  for (const Gres& gres : parse_gres(text)) {
    if (gres.name.empty() || gres.type.find(':') != std::string::npos || gres.type.starts_with('-') ||
        parse_digits(gres.name)) {
      throw InputError(
          fmt::format("{} is not NAME[:TYPE][:COUNT], such as gpu:a100:2 or nvme:200", excerpt(text)));
    }
    if (is_reserved_resource_name(gres.name))
      throw InputError(
          fmt::format("{} is not a generic resource; it has an option of its own", excerpt(gres.name)));
    if (gres.count == 0) continue;
    const bool of_gpu = gres.name == "gpu" || is_share_of_a_gpu(gres.name);
    if (of_gpu) require_gpu_type(request, gres.type);
    amounts[of_gpu ? gres.name : gres.name_and_type()] = gres.count;
  }
  return amounts;
}

Amounts as_gres(const Value& value, ResourceRequest& request) {
  return parsed(as_slurm_list(value),
                [&](std::string_view text) { return read_requested_gres(text, request); });
}

Amounts as_licenses(const Value& value) {
  return parsed(as_slurm_list(value), [](std::string_view text) {
    if (text.find('|') != std::string_view::npos)
      throw InputError("a choice of licences cannot be booked; name one");
    Amounts licenses = parse_licenses(text);
    for (const auto& [name, count] : licenses) {
      if (name.empty() || name.find(':') != std::string::npos)
        throw InputError(fmt::format("{} is not NAME[:COUNT], such as matlab:2", excerpt(text)));
    }
    std::erase_if(licenses, [](const auto& license) { return license.second == 0; });
    return licenses;
  });
}

void require_gpu_type(ResourceRequest& request, const std::string& type) {
  if (type.empty()) return;
  if (!request.gpu_types.empty() && std::ranges::count(request.gpu_types, type) == 0) {
    throw InputError(
        fmt::format("a part has GPUs of one type, and this one names {} and {}; give each a part of its own",
                    excerpt(request.gpu_types.front()), excerpt(type)));
  }
  request.gpu_types = {type};
}

}  // namespace tutti

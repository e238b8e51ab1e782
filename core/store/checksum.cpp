#include "core/store/checksum.hpp"

#include <zlib.h>

namespace tutti {

std::int64_t checksum(const Record& record) {
  uLong sum = 0;
  for (const std::string* text : {&record.kind, &record.key, &record.body}) {
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(text->data()), text->size());
  }
  return static_cast<std::int64_t>(sum);
}

}  // namespace tutti

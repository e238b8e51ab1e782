// SHA-256, by which stored files are named and verified.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace tutti::files {

class Digest {
 public:
  Digest();
  ~Digest();

  void add(std::string_view bytes);
  // In hexadecimal. Nothing may be added after this.
  std::string finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

std::string digest_of(std::string_view bytes);

// Passes that range of the file to `take`, block by block. Throws std::runtime_error if the file ends sooner.
void read_blocks(const std::filesystem::path& path, std::int64_t from, std::int64_t to,
                 const std::function<void(std::string_view)>& take);

}  // namespace tutti::files

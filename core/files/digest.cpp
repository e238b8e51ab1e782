#include "core/files/digest.hpp"

#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <array>
#include <boost/algorithm/hex.hpp>

#include "core/stream/stream.hpp"
#include "core/stream/tls.hpp"

namespace tutti::files {

struct Digest::State {
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context{EVP_MD_CTX_new(), &EVP_MD_CTX_free};
};

Digest::Digest() {
  stream::set_up_openssl();
  state_ = std::make_unique<State>();
  if (EVP_DigestInit_ex(state_->context.get(), EVP_sha256(), nullptr) != 1)
    throw std::runtime_error("cannot compute SHA-256");
}

Digest::~Digest() = default;

void Digest::add(std::string_view bytes) {
  EVP_DigestUpdate(state_->context.get(), bytes.data(), bytes.size());
}

std::string Digest::finish() {
  std::string bytes(EVP_MD_get_size(EVP_sha256()), '\0');
  EVP_DigestFinal_ex(state_->context.get(), stream::bytes_of(bytes), nullptr);
  return boost::algorithm::hex_lower(bytes);
}

std::string digest_of(std::string_view bytes) {
  Digest digest;
  digest.add(bytes);
  return digest.finish();
}

void read_blocks(const std::filesystem::path& path, std::int64_t from, std::int64_t to,
                 const std::function<void(std::string_view)>& take) {
  if (from >= to) return;
  const Descriptor file = open_file(path, O_RDONLY | O_NONBLOCK);
  std::array<char, stream::block_size> block;
  while (from < to) {
    const auto wanted = std::min<std::size_t>(block.size(), to - from);
    const ssize_t count = TEMP_FAILURE_RETRY(::pread(file.get(), block.data(), wanted, from));
    if (count < 0) throw_errno("cannot read " + path.string());
    if (count == 0) throw std::runtime_error(path.string() + " became shorter while it was being read");
    take({block.data(), static_cast<std::size_t>(count)});
    from += count;
  }
}

}  // namespace tutti::files

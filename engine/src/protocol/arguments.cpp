#include "protocol/arguments.hpp"

namespace ringstep::internal {
namespace {

/// Fewer bytes are copied sooner than they are looked up.
constexpr size_t kLeastRepeated = 1024;

void write_seed(Encoder& encoder, Seed seed) {
  if (seed) return encoder.integer(static_cast<int64_t>(*seed));
  encoder.none();
}

Seed read_seed(Decoder& decoder) {
  const Token token = decoder.next();
  return token.tag == Tag::kInt ? Seed(token.integer) : std::nullopt;
}

}  // namespace

ArgumentWriter::ArgumentWriter(std::string& out, const Arguments& arguments, Range worker_envs,
                               Seed globals_seed)
    : encoder_(out), arguments_(arguments) {
  write_seed(encoder_, arguments.seed);
  write_seed(encoder_, globals_seed);
  encoder_.blob(Tag::kBytes, arguments.shared);
  const std::string_view mask(reinterpret_cast<const char*>(arguments.mask.data()),
                              arguments.mask.size());
  encoder_.blob(Tag::kBytes,
                mask.empty() ? mask : mask.substr(worker_envs.first, worker_envs.count));
}

void ArgumentWriter::row(size_t position) {
  const Arguments& given = arguments_;
  write_seed(encoder_, given.seeds.empty() ? std::nullopt : given.seeds[position]);
  if (!given.attached.empty()) {
    encoder_.container(Tag::kList, given.attached[position].size());
    for (const std::string_view bytes : given.attached[position]) borrowed(bytes);
  }
  if (!given.borrowed.empty()) return borrowed(given.borrowed[position]);
  encoder_.blob(Tag::kBytes, given.own.empty() ? std::string_view() : given.own[position]);
}

/// Bytes that may repeat are tagged as a string, and later given by their number.
void ArgumentWriter::borrowed(std::string_view bytes) {
  if (bytes.size() < kLeastRepeated) return encoder_.blob(Tag::kBytes, bytes);
  const auto [place, is_new] =
      numbers_.try_emplace({bytes.data(), bytes.size()}, std::ssize(numbers_));
  if (is_new) return encoder_.blob(Tag::kString, bytes);
  encoder_.integer(place->second);
}

ArgumentReader::ArgumentReader(std::string_view bytes) : decoder_(bytes) {
  if (bytes.empty()) return;
  seed_ = read_seed(decoder_);
  globals_seed_ = read_seed(decoder_);
  shared_ = decoder_.next(Tag::kBytes).bytes;
  mask_ = decoder_.next(Tag::kBytes).bytes;
}

void ArgumentReader::read_own(RowArguments& arguments) {
  if (const Seed own = read_seed(decoder_)) arguments.seed = own;
  Token token = decoder_.next();
  if (token.tag == Tag::kList) [[unlikely]] {
    attached_.clear();
    while (std::ssize(attached_) < token.integer) attached_.push_back(bytes_for(decoder_.next()));
    arguments.attached = attached_;
    token = decoder_.next();
  }
  arguments.own = bytes_for(token);
}

std::string_view ArgumentReader::bytes_for(const Token& token) {
  if (token.tag == Tag::kBytes) return token.bytes;
  if (token.tag == Tag::kString) return repeatable_.emplace_back(token.bytes);
  if (token.tag != Tag::kInt || static_cast<uint64_t>(token.integer) >= repeatable_.size()) {
    throw Error(ErrorCode::kCorrupt, "a command has a bad argument");
  }
  return repeatable_[token.integer];
}

}  // namespace ringstep::internal

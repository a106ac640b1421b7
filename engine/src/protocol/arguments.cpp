#include "protocol/arguments.hpp"

namespace ringstep::internal {
namespace {

void write_seed(Encoder& encoder, Seed seed) {
  if (seed) return encoder.integer(static_cast<int64_t>(*seed));
  encoder.none();
}

Seed read_seed(Decoder& decoder) {
  const Token token = decoder.next();
  return token.tag == Tag::kInt ? Seed(token.integer) : std::nullopt;
}

}  // namespace

void write_shared(std::string& out, const Arguments& arguments, Seed globals_seed) {
  Encoder encoder(out);
  write_seed(encoder, arguments.seed);
  write_seed(encoder, globals_seed);
  encoder.blob(Tag::kBytes, arguments.shared);
}

void write_row(std::string& out, const Arguments& arguments, size_t position) {
  Encoder encoder(out);
  write_seed(encoder, arguments.seeds.empty() ? std::nullopt : arguments.seeds[position]);
  encoder.boolean(arguments.mask.empty() || arguments.mask[position] != 0);
  if (!arguments.borrowed.empty()) return encoder.blob(Tag::kBytes, arguments.borrowed[position]);
  encoder.blob(Tag::kBytes, arguments.own.empty() ? std::string_view() : arguments.own[position]);
}

ArgumentReader::ArgumentReader(std::string_view bytes) : decoder_(bytes) {
  if (bytes.empty()) return;
  seed_ = read_seed(decoder_);
  globals_seed_ = read_seed(decoder_);
  shared_ = decoder_.next(Tag::kBytes).bytes;
}

RowArguments ArgumentReader::next(uint32_t row) {
  RowArguments arguments{.seed = seed_ ? Seed(*seed_ + row) : std::nullopt, .shared = shared_};
  if (decoder_.done()) return arguments;
  if (const Seed own = read_seed(decoder_)) arguments.seed = own;
  arguments.selected = decoder_.next(Tag::kBool).integer != 0;
  arguments.own = decoder_.next(Tag::kBytes).bytes;
  return arguments;
}

}  // namespace ringstep::internal

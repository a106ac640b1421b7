// Whatever the decoder accepts, skip() agrees with, and it survives a round trip.
#include "fuzzer.hpp"
#include "values/codec.hpp"

void ringstep::fuzz::read(std::string_view bytes) {
  using namespace internal;
  const std::string_view first = Decoder(bytes).skip();
  try {
    Decoder decoder(first);
    const std::string encoded = encode(decoder.value());
    require(decoder.done() && encode(decode(encoded)) == encoded);
  } catch (const Error&) {
    require(false);
  }
}

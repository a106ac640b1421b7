// A spec that is accepted survives a round trip, and its fields lie apart and inside their slot.
#include "fuzzer.hpp"
#include "protocol/data_layout.hpp"
#include "values/codec.hpp"
#include "values/spec_codec.hpp"

void ringstep::fuzz::read(std::string_view bytes) {
  using namespace internal;
  const Spec spec = spec_from_value(decode(bytes));
  require(describe_shapes(spec_from_value(spec_to_value(spec))) == describe_shapes(spec));
  for (const uint32_t rows : {1U, 1000U, 1U << 30}) {
    const DataLayout layout(spec, rows);
    const auto check = [&](const std::vector<Field>& fields, size_t limit) {
      size_t end = 0;
      for (const Field& field : fields) {
        require(field.offset >= end && field.offset <= limit);
        require(field.row_bytes <= (limit - field.offset) / rows);
        end = field.offset + field.row_bytes * rows;
      }
    };
    check(layout.actions, layout.first_slot);
    check(layout.slot.fields, layout.slot.bytes);
  }
}

#include "plugin/plugin_services.hpp"

#include <algorithm>

#include "values/c_value.hpp"
#include "values/spec_codec.hpp"

namespace ringstep::internal {
namespace {

void expect(bool condition, const char* problem) {
  if (!condition) throw std::invalid_argument(problem);
}

TensorSpec to_spec(const ringstep_tensor* tensor, std::vector<TensorSpec> Spec::* role) {
  expect(tensor != nullptr && tensor->size >= sizeof *tensor,
         "impossible spec: a tensor is null, or its size field is not sizeof(ringstep_tensor)");
  expect(tensor->rank <= RINGSTEP_MAX_RANK, "impossible spec: a tensor has more than 16 axes");
  const auto code = [](int32_t number) {
    return static_cast<uint8_t>(std::min<uint32_t>(number, 255));
  };
  TensorSpec spec{tensor->name != nullptr ? tensor->name : "",
                  static_cast<DType>(code(tensor->dtype)),
                  static_cast<TensorKind>(code(tensor->kind)),
                  {tensor->shape, tensor->shape + tensor->rank},
                  {0},
                  {1}};
  // The shape must be sound before it says how many bounds to read.
  Spec alone;
  alone.*role = {spec};
  validate(alone);
  if (spec.kind == TensorKind::kBinary) return spec;
  const size_t bounds = tensor->lows != nullptr || tensor->highs != nullptr ? spec.count() : 1;
  spec.low.assign(bounds, tensor->low);
  spec.high.assign(bounds, tensor->high);
  if (tensor->lows != nullptr) std::copy_n(tensor->lows, bounds, spec.low.begin());
  if (tensor->highs != nullptr) std::copy_n(tensor->highs, bounds, spec.high.begin());
  return spec;
}

}  // namespace

/// No exception may unwind through the env's C frames; a mistake is kept for check().
template <class Work>
void PluginServices::serve(const ringstep_host* host, Work&& work) noexcept {
  auto& self = const_cast<PluginServices&>(static_cast<const PluginServices&>(*host));
  try {
    work(self);
  } catch (const std::exception& error) {
    if (!self.misuse_) self.misuse_ = error.what();
  }
}

PluginServices::PluginServices() : ringstep_host{sizeof(ringstep_host)} {
  observation = [](const ringstep_host* host, const ringstep_tensor* tensor) {
    serve(host, [&](PluginServices& self) {
      self.declared.observations.push_back(to_spec(tensor, &Spec::observations));
    });
  };
  action = [](const ringstep_host* host, const ringstep_tensor* tensor) {
    serve(host, [&](PluginServices& self) {
      self.declared.actions.push_back(to_spec(tensor, &Spec::actions));
    });
  };
  rewards = [](const ringstep_host* host, uint32_t count) {
    serve(host, [&](PluginServices& self) { self.declared.reward_shape = {count}; });
  };
  info = [](const ringstep_host* host, const ringstep_value* item) {
    serve(host, [&](PluginServices& self) {
      expect(self.info_buffer != nullptr, "host->info works only in reset and step");
      expect(item != nullptr && item->key != nullptr, "host->info needs an item with a key");
      grow_dict(*self.info_buffer);
      Encoder encoder(*self.info_buffer);
      encoder.string(item->key);
      encode_c_value(encoder, item, 1);
    });
  };
  reply = [](const ringstep_host* host, const ringstep_value* value) {
    serve(host, [&](PluginServices& self) {
      expect(self.reply_buffer != nullptr, "host->reply works only in get");
      self.reply_buffer->clear();
      Encoder encoder(*self.reply_buffer);
      encode_c_value(encoder, value);
    });
  };
  fail = [](const ringstep_host* host, int status, const char* message) {
    serve(host, [&](PluginServices& self) { self.message_ = message != nullptr ? message : ""; });
    return status;
  };
  state = [](const ringstep_host* host, const void* data, size_t count) {
    serve(host, [&](PluginServices& self) {
      expect(self.state_buffer != nullptr, "host->state works only in save");
      expect(data != nullptr || count == 0, "host->state needs data");
      if (count != 0) self.state_buffer->append(static_cast<const char*>(data), count);
    });
  };
}

void PluginServices::raise(int status) {
  std::string message = std::exchange(message_, {});
  FailureKind kind = FailureKind::kRuntimeError;
  if (status == RINGSTEP_ENV_UNKNOWN) kind = FailureKind::kAttributeError;
  if (status == RINGSTEP_ENV_INVALID || misuse_) kind = FailureKind::kValueError;
  if (misuse_) message = *std::exchange(misuse_, std::nullopt);
  if (message.empty()) message = "it returned status " + std::to_string(status);
  throw EnvRaised(kind, std::move(message));
}

}  // namespace ringstep::internal

#include "worker/policy_runner.hpp"

namespace ringstep::internal {

PolicyRunner::PolicyRunner(const MakePolicy& make_policy, std::string_view description,
                           RowWriter& writer)
    : writer_(writer) {
  if (!make_policy) throw EnvRaised(FailureKind::kTypeError, "its worker cannot run a policy");
  policy_ = make_policy(description, writer.spec(), writer.envs());
  for (const TensorSpec& tensor : writer.spec().actions) {
    void* buffer = buffers_.emplace_back(tensor.bytes() * writer.size()).data();
    pointers_.push_back(buffer);
    tensors_.emplace_back(buffer, tensor.dtype, tensor.count() * writer.size());
  }
}

void PolicyRunner::choose_actions(uint32_t step) {
  writer_.go_to_step(step - 1);
  policy_->act(step - 1, writer_.observations(), pointers_.data());
  writer_.go_to_step(step);
  writer_.put_actions(tensors_);
}

}  // namespace ringstep::internal

// The engine's enums, so that Python names their members and never repeats their numbers.
#include "batch_reader.hpp"
#include "bind.hpp"
#include "protocol/command.hpp"
#include "protocol/failure.hpp"
#include "ringstep/engine/error.hpp"
#include "ringstep/engine/options.hpp"
#include "space_tree.hpp"

namespace ringstep::python {

void bind_enums(nb::module_& module) {
  nb::enum_<ErrorCode>(module, "ErrorCode")
      .value("INVALID_ARGUMENT", ErrorCode::kInvalidArgument)
      .value("NEEDS_RESET", ErrorCode::kNeedsReset)
      .value("PENDING", ErrorCode::kPending)
      .value("NOT_PENDING", ErrorCode::kNotPending)
      .value("CLOSED", ErrorCode::kClosed)
      .value("CONCURRENT", ErrorCode::kConcurrent)
      .value("ENV", ErrorCode::kEnv)
      .value("WORKER_DIED", ErrorCode::kWorkerDied)
      .value("TIMEOUT", ErrorCode::kTimeout)
      .value("CORRUPT", ErrorCode::kCorrupt)
      .value("RESOURCE", ErrorCode::kResource);

  using internal::FailureKind;
  nb::enum_<FailureKind>(module, "FailureKind")
      .value("EXCEPTION", FailureKind::kException)
      .value("INTERRUPT", FailureKind::kInterrupt)
      .value("VALUE_ERROR", FailureKind::kValueError)
      .value("TYPE_ERROR", FailureKind::kTypeError)
      .value("ATTRIBUTE_ERROR", FailureKind::kAttributeError)
      .value("RUNTIME_ERROR", FailureKind::kRuntimeError)
      .value("MEMORY_ERROR", FailureKind::kMemoryError);

  nb::enum_<Wait>(module, "Wait")
      .value("ADAPTIVE", Wait::kAdaptive)
      .value("SPIN", Wait::kSpin)
      .value("SLEEP", Wait::kSleep);

  using internal::Verb;
  nb::enum_<Verb>(module, "Verb")
      .value("GET", Verb::kGet)
      .value("SET", Verb::kSet)
      .value("HAS", Verb::kHas)
      .value("CALL", Verb::kCall)
      .value("INVOKE", Verb::kInvoke)
      .value("PEEK", Verb::kPeek)
      .value("APPLY", Verb::kApply)
      .value("IS_WRAPPED", Verb::kIsWrapped)
      .value("DESCRIBE", Verb::kDescribe)
      .value("COMPARE", Verb::kCompare)
      .value("FETCH", Verb::kFetch);

  // With the names of Gymnasium's members.
  nb::enum_<AutoresetMode>(module, "AutoresetMode")
      .value("NEXT_STEP", AutoresetMode::kNextStep)
      .value("SAME_STEP", AutoresetMode::kSameStep)
      .value("DISABLED", AutoresetMode::kDisabled);

  // With NumPy's names.
  nb::enum_<DType> dtype(module, "DType");
  for (uint8_t code = 0; code < kDTypeCount; ++code) dtype.value(name_of(DType{code}), DType{code});

  nb::enum_<Format>(module, "Format")
      .value("GYMNASIUM", Format::kGymnasium)
      .value("LISTED", Format::kListed)
      .value("TIANSHOU", Format::kTianshou)
      .value("OBSERVATIONS", Format::kObservations)
      .value("SB3_FLOAT32", Format::kSb3Float32)
      .value("SB3_FLOAT64", Format::kSb3Float64)
      .value("SINGLE", Format::kSingle);

  nb::enum_<TensorKind>(module, "TensorKind")
      .value("BOX", TensorKind::kBox)
      .value("DISCRETE", TensorKind::kDiscrete)
      .value("BINARY", TensorKind::kBinary);

  nb::enum_<SpaceTree::Kind>(module, "NodeKind")
      .value("TENSOR", SpaceTree::Kind::kTensor)
      .value("VALUE", SpaceTree::Kind::kValue)
      .value("DICT", SpaceTree::Kind::kDict)
      .value("TUPLE", SpaceTree::Kind::kTuple);
}

}  // namespace ringstep::python

#include "control/checkpoint.hpp"
#include "linalg/matrices.hpp"
#include "primitives/all_reduce.hpp"
#include "primitives/core.hpp"
#include "primitives/printing.hpp"
#include "routines/routine.hpp"
#include "spatial/sliding.hpp"

namespace croton::ir {

const Primitive* find_primitive(std::string_view name) {
  static constexpr const Primitive* kAll[] = {&kInput,
                                              &kConstant,
                                              &kShared,
                                              &kSize,
                                              &kIota,
                                              &kSalt,
                                              &kMap,
                                              &kReduce,
                                              &kContract,
                                              &kReshape,
                                              &kPermute,
                                              &kBroadcast,
                                              &kSlice,
                                              &kWindow,
                                              &kInsert,
                                              &kConcatenate,
                                              &kCheckedIndex,
                                              &kGather,
                                              &kScatter,
                                              &kCustom,
                                              &kCheckpoint,
                                              &kDelay,
                                              &kAllReduce,
                                              &kScan,
                                              &kWhileLoop,
                                              &kCond,
                                              &kAfter,
                                              &kRequire,
                                              &kCheck,
                                              &kPrint,
                                              &kMeasure,
                                              &kUpdate,
                                              &kSoftmax,
                                              &kLogSoftmax,
                                              &kLogSumExp,
                                              &routines::kCumsum,
                                              &routines::kAccumulate,
                                              &routines::kRecurrence,
                                              &routines::kArgsort,
                                              &routines::kTopK,
                                              &routines::kSearchSorted,
                                              &linalg::kLu,
                                              &linalg::kLuSolve,
                                              &linalg::kSolve,
                                              &linalg::kSolveTriangular,
                                              &linalg::kCholesky,
                                              &linalg::kLuDeterminant,
                                              &linalg::kLuCofactors,
                                              &linalg::kDet,
                                              &linalg::kSlogdet,
                                              &linalg::kCofactors,
                                              &linalg::kCofactorChange,
                                              &linalg::kQr,
                                              &linalg::kEigh,
                                              &linalg::kSvd,
                                              &linalg::kPinv,
                                              &linalg::kNorm,
                                              &spatial::kConv,
                                              &spatial::kConvInputGradient,
                                              &spatial::kConvKernelGradient,
                                              &spatial::kMaxPool,
                                              &spatial::kAvgPool};
  const auto* const found = std::ranges::find(kAll, name, &Primitive::name);
  return found == std::end(kAll) ? nullptr : *found;
}

}  // namespace croton::ir

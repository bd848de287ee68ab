#pragma once

#include "ir/primitive.hpp"

namespace croton::ir {

extern const Primitive kInput, kConstant, kShared, kSize, kIota, kSalt;
extern const Primitive kMap, kReduce, kContract;
extern const Primitive kReshape, kPermute, kBroadcast, kSlice, kWindow;
extern const Primitive kInsert, kConcatenate, kCheckedIndex, kGather, kScatter;
extern const Primitive kCustom, kScan, kWhileLoop, kCond;
extern const Primitive kAfter, kRequire, kCheck, kMeasure, kUpdate, kRead;
/// Each gives its first input, as kAfter does. See `variable` and StableCopy::noting_swallowed.
extern const Primitive kVariable, kSwallowed;

/// Composites over an AxisList, for a float input. logsumexp drops those axes.
extern const Primitive kSoftmax, kLogSoftmax, kLogSumExp;

}  // namespace croton::ir

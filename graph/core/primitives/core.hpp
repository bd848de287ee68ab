#pragma once

#include "ir/primitive.hpp"

namespace croton::ir {

extern const Primitive kInput, kConstant, kShared, kSize, kIota, kSalt;
extern const Primitive kMap, kReduce, kContract;
extern const Primitive kReshape, kPermute, kBroadcast, kSlice, kWindow;
extern const Primitive kInsert, kConcatenate, kCheckedIndex, kGather, kScatter;
extern const Primitive kCustom, kScan, kWhileLoop, kCond;
extern const Primitive kAfter, kRequire, kCheck, kMeasure, kUpdate, kRead;

/// Composites over the node's `axes`, for a float input. logsumexp drops those axes.
extern const Primitive kSoftmax, kLogSoftmax, kLogSumExp;

}  // namespace croton::ir

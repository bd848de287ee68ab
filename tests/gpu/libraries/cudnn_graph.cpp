// The backend functions of the stand-in for libcudnn.so.9. Engine number n needs n * 1024 bytes.

#include "cudnn_graph.hpp"

#include <fmt/core.h>

#include <algorithm>

using namespace croton;
using namespace croton::stand_in;

namespace {

constexpr int kEngines = 3;

std::size_t bytes_of(int type) {
  if (type == CUDNN_TYPE_BOOLEAN) return 1;
  return type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE ? 8
                                                                                              : 4;
}

bool is_valid_tensor(const Descriptor& x) {
  const Extents& shape = x.numbers.at(CUDNN_ATTR_TENSOR_DIMENSIONS);
  const Extents& strides = x.numbers.at(CUDNN_ATTR_TENSOR_STRIDES);
  return shape.size() == strides.size() && std::ranges::min(shape) > 0 &&
         std::ranges::min(strides) > 0;
}

/// Fused products take halves, in rows that begin at multiples of 16 bytes.
bool has_engines(const Descriptor& graph) {
  for (const Descriptor& operation : graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    for (const int name : {CUDNN_ATTR_OPERATION_MATMUL_ADESC, CUDNN_ATTR_OPERATION_MATMUL_BDESC}) {
      if (!operation.parts.contains(name)) continue;
      const Descriptor& x = operation.part(name);
      const auto is_aligned = [](std::int64_t stride) { return stride == 1 || stride % 8 == 0; };
      if (x.number(CUDNN_ATTR_TENSOR_IS_VIRTUAL) == 0 &&
          (x.number(CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_FLOAT ||
           !std::ranges::all_of(x.numbers.at(CUDNN_ATTR_TENSOR_STRIDES), is_aligned)))
        return false;
    }
  }
  return true;
}

const Descriptor& engine_of(const Descriptor& plan) {
  return plan.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).part(CUDNN_ATTR_ENGINECFG_ENGINE);
}

/// An engine keeps its number and its graph under these names.
constexpr int kIndex = -1;
constexpr int kGraph = -2;

std::int64_t list_engines(const Descriptor& heuristic, std::int64_t most, Descriptor** configs) {
  const Descriptor& graph = heuristic.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  const std::int64_t count = has_engines(graph) ? std::min<std::int64_t>(most, kEngines) : 0;
  for (std::int64_t i = 0; i < count; ++i) {
    configs[i]->is_final = true;
    configs[i]->parts[CUDNN_ATTR_ENGINECFG_ENGINE] = {{CUDNN_BACKEND_ENGINE_DESCRIPTOR,
                                                       true,
                                                       {{kIndex, {kEngines - 1 - i}}},
                                                       {{kGraph, {graph}}}}};
  }
  return count;
}

}  // namespace

extern "C" {

int cudnnBackendCreateDescriptor(int kind, Descriptor** descriptor) {
  *descriptor = new Descriptor{kind};
  return kSuccess;
}

int cudnnBackendDestroyDescriptor(Descriptor* descriptor) {
  delete descriptor;
  return kSuccess;
}

int cudnnBackendSetAttribute(Descriptor* descriptor, int name, int type, std::int64_t count,
                             const void* values) {
  if (descriptor->is_final) return kBadParameter;
  for (std::int64_t i = 0; i < count; ++i) {
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      const Descriptor& part = *static_cast<Descriptor* const*>(values)[i];
      if (!part.is_final) return kBadParameter;
      descriptor->parts[name].push_back(part);
    } else {
      std::memcpy(&descriptor->numbers[name].emplace_back(),
                  static_cast<const char*>(values) + i * bytes_of(type), bytes_of(type));
    }
  }
  return kSuccess;
}

int cudnnBackendFinalize(Descriptor* descriptor) {
  if (descriptor->kind == CUDNN_BACKEND_TENSOR_DESCRIPTOR && !is_valid_tensor(*descriptor))
    return kBadParameter;
  if (descriptor->kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    const std::int64_t engine = engine_of(*descriptor).number(kIndex);
    record(fmt::format("plan engine={}", engine));
    if (std::ranges::count(setting("refuse"), engine) > 0) return kNotSupported;
  }
  descriptor->is_final = true;
  return kSuccess;
}

int cudnnBackendGetAttribute(Descriptor* descriptor, int name, int /*type*/, std::int64_t most,
                             std::int64_t* count, void* values) {
  if (!descriptor->is_final) return kBadParameter;
  *count = 1;
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    *count = list_engines(*descriptor, most, static_cast<Descriptor**>(values));
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    **static_cast<Descriptor**>(values) = descriptor->part(name);
  } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    *count = 0;
  } else {
    *static_cast<std::int64_t*>(values) = engine_of(*descriptor).number(kIndex) * 1024;
  }
  return setting_or("fail_query", kSuccess);
}

int cudnnBackendExecute(Handle* handle, Descriptor* plan, Descriptor* pack) {
  const Descriptor& engine = engine_of(*plan);
  const Descriptor& graph = engine.part(kGraph);
  const Extents& identifiers = pack->numbers.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto pointer = [&](int name, std::size_t i) {
    return std::bit_cast<void*>(pack->numbers.at(name).at(i));
  };
  Places places;
  for (std::size_t i = 0; i < identifiers.size(); ++i)
    places[identifiers[i]] = pointer(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, i);
  const int status = setting_or("fail", kSuccess);
  record(fmt::format("graph engine={} status={} operations={}", engine.number(kIndex), status,
                     graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).size()));
  if (status != kSuccess) return status;
  enqueue(handle->stream, [work = work_of(graph, places), bytes = engine.number(kIndex) * 1024,
                           workspace = pointer(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 0)] {
    if (bytes > 0) std::memset(on_host(workspace, bytes), 0xff, bytes);
    work();
  });
  return kSuccess;
}

}  // extern "C"

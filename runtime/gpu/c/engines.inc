/* Choosing one of cuDNN's engines for a graph, once for each call, and running it. */
#ifndef CT_NO_CUDNN

enum { CT_LIB_MOST_ENGINES = 32 };

typedef struct {
  /* A bit for each numerical note that rules an engine out. */
  unsigned barred_notes;
  int64_t workspace_limit;
} ct_lib_wishes;

typedef void ct_lib_recipe(ct_lib_graph *graph, const void *call);

typedef struct ct_lib_engine {
  struct ct_lib_engine *next;
  int64_t call[CT_LIB_LONGEST_CALL];
  ct_lib_graph graph;
  cudnnBackendDescriptor_t candidates[CT_LIB_MOST_ENGINES];
  /* Null if no candidate will do. */
  cudnnBackendDescriptor_t plan;
  int64_t bytes;
} ct_lib_engine;

static void ct_lib_free_engine(ct_lib_engine *engine) {
  int i;
  ct_lib_forget(&engine->graph, 0);
  for (i = 0; i < CT_LIB_MOST_ENGINES; ++i) {
    if (engine->candidates[i]) cudnnBackendDestroyDescriptor(engine->candidates[i]);
  }
  free(engine);
}

static void ct_lib_close_engines(ct_libraries *libraries) {
  while (libraries->engines) {
    ct_lib_engine *engine = libraries->engines;
    libraries->engines = engine->next;
    ct_lib_free_engine(engine);
  }
}

/* Fills in the candidates, best first by cuDNN's heuristic, and counts them. */
static int64_t ct_lib_list_engines(ct_lib_engine *engine, cudnnHandle_t handle) {
  ct_lib_graph *graph = &engine->graph;
  cudnnBackendDescriptor_t whole, heuristic;
  int64_t count = 0;
  int i;
  ct_lib_begin(graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  ct_lib_set(graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &handle);
  ct_lib_set(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
             graph->operation_count, graph->operations);
  whole = ct_lib_end(graph);
  ct_lib_begin(graph, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  ct_lib_set_part(graph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, whole);
  ct_lib_set_enum(graph, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A);
  heuristic = ct_lib_end(graph);
  for (i = 0; i < CT_LIB_MOST_ENGINES; ++i) {
    CT_LIB_DESCRIBE(graph, cudnnBackendCreateDescriptor, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                    &engine->candidates[i]);
  }
  CT_LIB_DESCRIBE(graph, cudnnBackendGetAttribute, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                  CUDNN_TYPE_BACKEND_DESCRIPTOR, CT_LIB_MOST_ENGINES, &count, engine->candidates);
  if (graph->outcome != CT_DONE) return 0;
  return count < CT_LIB_MOST_ENGINES ? count : CT_LIB_MOST_ENGINES;
}

static unsigned ct_lib_notes_of(ct_lib_graph *graph, cudnnBackendDescriptor_t candidate) {
  cudnnBackendDescriptor_t method;
  int notes[32];
  int64_t count = 0;
  unsigned bits = 0;
  ct_lib_begin(graph, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  method = ct_lib_latest(graph);
  CT_LIB_DESCRIBE(graph, cudnnBackendGetAttribute, candidate, CUDNN_ATTR_ENGINECFG_ENGINE,
                  CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &method);
  CT_LIB_DESCRIBE(graph, cudnnBackendGetAttribute, method, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                  CUDNN_TYPE_NUMERICAL_NOTE, 32, &count, notes);
  while (graph->outcome == CT_DONE && count > 0) bits |= 1u << notes[--count];
  return bits;
}

/* Makes the candidate the engine's plan. Some are compiled now, which takes about a second. */
static int ct_lib_plan(ct_lib_engine *engine, cudnnHandle_t handle, ct_lib_wishes wishes,
                       int candidate) {
  ct_lib_graph *graph = &engine->graph;
  int64_t count;
  graph->outcome = CT_DONE;
  engine->plan = 0;
  if (ct_lib_notes_of(graph, engine->candidates[candidate]) & wishes.barred_notes)
    return CT_DECLINED;
  ct_lib_begin(graph, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  ct_lib_set(graph, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &handle);
  ct_lib_set_part(graph, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine->candidates[candidate]);
  ct_lib_end(graph);
  CT_LIB_DESCRIBE(graph, cudnnBackendGetAttribute, ct_lib_latest(graph),
                  CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count,
                  &engine->bytes);
  CT_LIB_REQUIRE(graph->outcome);
  engine->bytes += graph->scratch_bytes;
  if ((wishes.workspace_limit >= 0 && engine->bytes > wishes.workspace_limit) ||
      !ct_lib_reserve(graph->libraries, (size_t)engine->bytes, wishes.workspace_limit))
    return CT_DECLINED;
  engine->plan = ct_lib_latest(graph);
  return CT_DONE;
}

static int ct_lib_execute(ct_lib_engine *engine, cudnnHandle_t handle, void *const *operands) {
  ct_lib_graph *graph = &engine->graph;
  const int kept = graph->descriptor_count;
  char *scratch = engine->bytes > 0 ? (char *)ct_lib_workspace(graph->libraries) : 0;
  void *places[CT_LIB_MOST_BINDINGS], *rest = scratch ? scratch + graph->scratch_bytes : 0;
  int i;
  for (i = 0; i < graph->binding_count; ++i) {
    ct_lib_binding *binding = &graph->bindings[i];
    places[i] = &binding->number;
    if (binding->home == CT_LIB_IN_SCRATCH) places[i] = scratch + binding->place;
    if (binding->home != CT_LIB_IN_OPERAND) continue;
    places[i] = operands[binding->place];
    if ((uintptr_t)places[i] % CT_LIB_ALIGNMENT != 0) return CT_DECLINED;
  }
  graph->outcome = CT_DONE;
  ct_lib_begin(graph, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  ct_lib_set(graph, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, i, graph->identifiers);
  ct_lib_set(graph, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, i, places);
  ct_lib_set(graph, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &rest);
  ct_lib_end(graph);
  CT_LIB_DESCRIBE(graph, cudnnBackendExecute, handle, engine->plan, ct_lib_latest(graph));
  ct_lib_forget(graph, kept);
  return graph->outcome;
}

/* Leaves the plan null if no candidate will do. */
static int ct_lib_choose_engine(ct_lib_engine *engine, cudnnHandle_t handle, ct_lib_wishes wishes) {
  ct_lib_graph *graph = &engine->graph;
  const int64_t count = ct_lib_list_engines(engine, handle);
  const int kept = graph->descriptor_count;
  int outcome = graph->outcome, candidate;
  for (candidate = 0; candidate < count && outcome != CT_DEVICE_FAILED && !engine->plan; ++candidate) {
    ct_lib_forget(graph, kept);
    outcome = ct_lib_plan(engine, handle, wishes, candidate);
  }
  return outcome;
}

/* `call` has so many bytes, and is all that `recipe` and `wishes` depend on. */
static int ct_lib_run_graph(ct_libraries *libraries, const void *call, size_t bytes,
                            ct_lib_recipe *recipe, ct_lib_wishes wishes, void *const *operands) {
  ct_lib_engine *engine = libraries->engines;
  cudnnHandle_t handle;
  CT_LIB_REQUIRE(ct_lib_open_cudnn(libraries));
  if (cudnnGetVersion() < CT_LIB_OLDEST_GRAPHS) return CT_DECLINED;
  handle = (cudnnHandle_t)libraries->cudnn.handle;
  while (engine && memcmp(engine->call, call, bytes) != 0) engine = engine->next;
  if (!engine) {
    if (!(engine = (ct_lib_engine *)calloc(1, sizeof *engine))) return CT_DEVICE_FAILED;
    memcpy(engine->call, call, bytes);
    engine->graph.libraries = libraries;
    recipe(&engine->graph, call);
    if (ct_lib_choose_engine(engine, handle, wishes) == CT_DEVICE_FAILED) {
      ct_lib_free_engine(engine);
      return CT_DEVICE_FAILED;
    }
    engine->next = libraries->engines;
    libraries->engines = engine;
  }
  return engine->plan ? ct_lib_execute(engine, handle, operands) : CT_DECLINED;
}

#endif

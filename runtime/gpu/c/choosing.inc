/* Choosing among cuDNN's algorithms, once for each shape. */
#ifndef CT_NO_CUDNN

static int ct_lib_position(const ct_lib_ranking *ranking, int algorithm) {
  int i;
  for (i = 0; i < ranking->count; ++i) {
    if (ranking->algorithms[i] == algorithm) return i;
  }
  return -1;
}

/* Keeps the order of the others. */
static void ct_lib_move(ct_lib_ranking *ranking, int from, int to) {
  const int algorithm = ranking->algorithms[from], step = from < to ? 1 : -1;
  const size_t bytes = ranking->bytes[from];
  for (; from != to; from += step) {
    ranking->algorithms[from] = ranking->algorithms[from + step];
    ranking->bytes[from] = ranking->bytes[from + step];
  }
  ranking->algorithms[to] = algorithm;
  ranking->bytes[to] = bytes;
}

/* cuDNN also reports on types of arithmetic that were not asked for, such as TF32. Such a report
   counts only if its algorithm has none on the type that will run. */
static int ct_lib_is_superseded(const ct_lib_reports *reports, int count, int which,
                                cudnnMathType_t math) {
  const cudnnConvolutionFwdAlgoPerf_t *all = reports->forward;
  int i;
  if (all[which].mathType == math) return 0;
  for (i = 0; i < count; ++i) {
    if (all[i].algo == all[which].algo && all[i].mathType == math &&
        all[i].status == CUDNN_STATUS_SUCCESS)
      return 1;
  }
  return 0;
}

/* Takes over the order of cuDNN's reports. Gives the number of algorithms that they vouch for. */
static int ct_lib_follow(ct_lib_ranking *ranking, const ct_lib_reports *reports, int count) {
  int placed = 0, i;
  for (i = 0; i < count; ++i) {
    const cudnnConvolutionFwdAlgoPerf_t *report = &reports->forward[i];
    const int position = ct_lib_position(ranking, report->algo);
    if (report->status != CUDNN_STATUS_SUCCESS || position < placed) continue;
    if (ct_lib_is_superseded(reports, count, i, ct_lib_math_type(&ranking->call))) continue;
    if (ranking->call.deterministic && report->determinism != CUDNN_DETERMINISTIC) {
      ct_lib_move(ranking, position, --ranking->count);
    } else {
      ct_lib_move(ranking, position, placed++);
    }
  }
  return placed;
}

/* The most workspace that an algorithm needs, of those that need less than `bound`. */
static size_t ct_lib_most_bytes(const ct_lib_ranking *ranking, size_t bound) {
  size_t most = 0;
  int i;
  for (i = 0; i < ranking->count; ++i) {
    if (ranking->bytes[i] < bound && ranking->bytes[i] > most) most = ranking->bytes[i];
  }
  return most;
}

/* Declines if no algorithm could be timed. */
static int ct_lib_time(ct_libraries *libraries, const ct_lib_job *job, ct_lib_ranking *ranking) {
  const int known = ct_lib_position(ranking, CT_LIB_RECALL(libraries, job->call));
  size_t bytes = ct_lib_most_bytes(ranking, SIZE_MAX);
  void *workspace = 0;
  ct_lib_reports reports;
  int count = 0, outcome;
  if (known >= 0) {
    ct_lib_move(ranking, known, 0);
    return CT_DONE;
  }
  while (bytes > 0 && !(workspace = CT_LIB_ALLOCATE(libraries, bytes)))
    bytes = ct_lib_most_bytes(ranking, bytes);
  outcome = ct_lib_race(libraries, job, workspace, bytes, &reports, &count);
  if (workspace) CT_LIB_FREE(libraries, workspace);
  if (outcome != CT_DONE) return outcome;
  if (ct_lib_follow(ranking, &reports, count) == 0) return CT_DECLINED;
  CT_LIB_REMEMBER(libraries, job->call, ranking->algorithms[0]);
  return CT_DONE;
}

/* Gives CT_DONE, even if no algorithm is left, or CT_DEVICE_FAILED. */
static int ct_lib_rank(ct_libraries *libraries, const ct_lib_job *job, ct_lib_ranking *ranking) {
  const ct_lib_windows *call = job->call;
  ct_lib_reports reports;
  int count = 0, outcome, i;
  for (i = 0; i < call->algorithm_count; ++i) {
    size_t bytes = 0;
    outcome = ct_lib_workspace_bytes(libraries, job, (int)call->algorithms[i], &bytes);
    if (outcome == CT_DEVICE_FAILED) return outcome;
    if (outcome == CT_DECLINED) continue;
    if (call->workspace_limit >= 0 && bytes > (size_t)call->workspace_limit) continue;
    ranking->algorithms[ranking->count] = (int)call->algorithms[i];
    ranking->bytes[ranking->count++] = bytes;
  }
  if (ranking->count == 0 || call->choice == CT_LIB_NAMED) return CT_DONE;
  if (call->choice == CT_LIB_TIMED) {
    outcome = ct_lib_time(libraries, job, ranking);
    if (outcome != CT_DECLINED) return outcome;
  }
  outcome = ct_lib_estimate(libraries, job, &reports, &count);
  if (outcome == CT_DONE) ct_lib_follow(ranking, &reports, count);
  return outcome == CT_DEVICE_FAILED ? outcome : CT_DONE;
}

/* Null after a failure, which is not remembered: the next call asks cuDNN again. */
static ct_lib_ranking *ct_lib_ranking_of(ct_libraries *libraries, const ct_lib_job *job) {
  const ct_lib_windows *call = job->call;
  const uint64_t hash = (uint64_t)(call->kind + 3 * call->batch + 5 * call->channels +
                                   7 * call->filters + 11 * call->axes[0].size + call->axes[1].size);
  ct_lib_ranking **bucket = &libraries->rankings[hash % CT_LIB_BUCKETS];
  ct_lib_ranking *ranking = *bucket;
  while (ranking && memcmp(&ranking->call, call, sizeof *call) != 0) ranking = ranking->next;
  if (ranking || !(ranking = (ct_lib_ranking *)calloc(1, sizeof *ranking))) return ranking;
  ranking->call = *call;
  if (ct_lib_rank(libraries, job, ranking) != CT_DONE) {
    free(ranking);
    return 0;
  }
  ranking->next = *bucket;
  return *bucket = ranking;
}

/* Makes the workspace large enough. It doubles where it may, so that few blocks are outgrown. */
static int ct_lib_reserve(ct_libraries *libraries, size_t bytes, int64_t limit) {
  size_t ample = 2 * libraries->block_bytes;
  void *block = 0;
  if (bytes <= libraries->block_bytes) return 1;
  if (libraries->block_count == CT_LIB_MOST_BLOCKS) return 0;
  if (limit >= 0 && ample > (size_t)limit) ample = (size_t)limit;
  if (ample > bytes) block = CT_LIB_ALLOCATE(libraries, ample);
  if (block) {
    bytes = ample;
  } else if (!(block = CT_LIB_ALLOCATE(libraries, bytes))) {
    return 0;
  }
  libraries->blocks[libraries->block_count++] = block;
  libraries->block_bytes = bytes;
  return 1;
}

static void *ct_lib_workspace(const ct_libraries *libraries) {
  return libraries->blocks[libraries->block_count - 1];
}

static int ct_lib_try(ct_libraries *libraries, const ct_lib_job *job, const ct_lib_ranking *ranking,
                      int position) {
  const size_t bytes = ranking->bytes[position];
  if (!ct_lib_reserve(libraries, bytes, job->call->workspace_limit)) return CT_DECLINED;
  return ct_lib_run(libraries, job, ranking->algorithms[position],
                    bytes > 0 ? ct_lib_workspace(libraries) : 0, bytes);
}

static int ct_lib_convolve(ct_libraries *libraries, const ct_lib_job *job) {
  ct_lib_ranking *ranking = ct_lib_ranking_of(libraries, job);
  int outcome = CT_DECLINED;
  if (!ranking) return CT_DEVICE_FAILED;
  if (job->call->choice == CT_LIB_NAMED) {
    if (ct_lib_position(ranking, (int)job->call->algorithms[0]) == 0)
      outcome = ct_lib_try(libraries, job, ranking, 0);
    if (outcome != CT_DECLINED) return outcome;
    libraries->failed_ranking = ranking;
    return CT_DEVICE_FAILED;
  }
  for (; ranking->refused < ranking->count; ++ranking->refused) {
    outcome = ct_lib_try(libraries, job, ranking, ranking->refused);
    if (outcome != CT_DECLINED) break;
  }
  return outcome;
}

static int ct_lib_slide(ct_libraries *libraries, const ct_lib_windows *call, void *const *operands) {
  const int reads = call->kind == CT_LIB_POOLING ? 1 : 2;
  ct_lib_job job;
  if (!ct_lib_cudnn_takes(call)) return CT_DECLINED;
  CT_LIB_REQUIRE(ct_lib_open_cudnn(libraries));
  job.call = call;
  job.handle = (cudnnHandle_t)libraries->cudnn.handle;
  job.first = operands[0];
  job.second = operands[reads - 1];
  job.result = operands[reads];
  CT_LIB_REQUIRE(ct_lib_make_descriptors(libraries, &job));
  CT_LIB_REQUIRE(ct_lib_describe(libraries, &job));
  return call->kind == CT_LIB_POOLING ? ct_lib_run(libraries, &job, 0, 0, 0)
                                      : ct_lib_convolve(libraries, &job);
}

#endif

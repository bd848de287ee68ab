/* Learns to tell three spirals apart, with the code that emit_model.py writes. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "classify.h"
#include "train.h"

enum { kBatch = 64, kHeldOut = 1000, kSteps = 1000, kArms = 3 };

static float points[2 * kHeldOut];
static int64_t labels[kHeldOut];
static int64_t guesses[kHeldOut];
static train_state state;

static float uniform(void) { return (float)rand() / (float)RAND_MAX; }

static void draw_examples(int count) {
  for (int i = 0; i < count; ++i) {
    const float radius = 0.2f + 1.8f * uniform();
    const float angle = 6.283f * (float)(i % kArms) / kArms + 3 * radius + 0.8f * uniform();
    points[2 * i] = radius * cosf(angle);
    points[2 * i + 1] = radius * sinf(angle);
    labels[i] = i % kArms;
  }
}

static int fit(void) {
  void* workspace = malloc(train_workspace_bytes(kBatch));
  int error = 0;
  train_state_init(&state);
  for (int step = 0; step <= kSteps && !error; ++step) {
    float loss = 0;
    draw_examples(kBatch);
    error = train(points, labels, &state, &loss, kBatch, workspace);
    if (step % 200 == 0 && !error) printf("step %4d  loss %.4f\n", step, (double)loss);
  }
  free(workspace);
  return error;
}

static int evaluate(void) {
  void* workspace = malloc(classify_workspace_bytes(kHeldOut));
  draw_examples(kHeldOut);
  const int error = classify(points, state.w0, state.b0, state.w1, state.b1, state.w2, state.b2,
                             guesses, kHeldOut, workspace);
  free(workspace);
  int right = 0;
  for (int i = 0; i < kHeldOut; ++i) right += guesses[i] == labels[i];
  if (!error) printf("accuracy %.3f\n", (double)right / kHeldOut);
  return error;
}

int main(void) {
  int error = fit();
  if (!error) error = evaluate();
  if (error) fprintf(stderr, "a call failed with code %d\n", error);
  return error;
}
